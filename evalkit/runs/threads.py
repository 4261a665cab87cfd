"""Runs blocking calls beside the event loop."""

import asyncio
import contextvars
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    """Unlike the standard executor's, these never hold up the program's exit, and a call that
    outlasts its time limit takes no thread from the calls after it.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._started = 0

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Cancelling abandons the call, since Python cannot stop a thread."""
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        future: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

        def job() -> None:
            ended: tuple[Any, BaseException | None]
            try:
                ended = context.run(function, *arguments), None
            except BaseException as error:
                ended = None, error
            self._idle.release()
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(
                    lambda: None if future.done() else future.set_result(ended)
                )

        if not self._idle.acquire(blocking=False):
            self._started += 1
            threading.Thread(target=self._work, name="evalkit", daemon=True).start()
        self._jobs.put(job)
        result, error = await future
        if error:
            raise error
        return result  # type: ignore[no-any-return]

    def close(self) -> None:
        for _ in range(self._started):
            self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            job()
