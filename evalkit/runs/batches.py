"""Turns many small calls into few: those made while one is under way share the next."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

MAX_BATCH = 200


class Batches(Generic[T, R]):
    def __init__(
        self,
        send: Callable[[list[T]], Awaitable[Sequence[R]]],
        linger: float,
        full: int = MAX_BATCH,
    ) -> None:
        """Until `hurry`, a batch waits up to `linger` seconds to hold `full` items."""
        self._send, self._linger, self._full = send, linger, min(full, MAX_BATCH)
        self._due = asyncio.Event()
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._worker: asyncio.Task[None] | None = None

    async def call(self, item: T) -> R:
        future: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if len(self._waiting) >= self._full:
            self._due.set()
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await future

    def hurry(self) -> None:
        self._full = 1
        self._due.set()

    def close(self) -> None:
        if self._worker:
            self._worker.cancel()

    async def _work(self) -> None:
        while self._waiting:
            if len(self._waiting) < self._full:
                self._due.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._linger):
                        await self._due.wait()
            batch, self._waiting = self._waiting[:MAX_BATCH], self._waiting[MAX_BATCH:]
            try:
                results = await self._send([item for item, _ in batch])
            except Exception as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
            else:
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)
