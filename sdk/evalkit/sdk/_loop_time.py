"""Tells an async run's own time from that in which other tasks held the event loop.

A run that is kept waiting may have been ready all along, or only at the last moment, and the loop
cannot say which. So that time is in doubt, and neither charged to the run nor taken off it.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any

_NOTICED = 0.01
"""Seconds from which a step holds others up. Shorter ones are how any event loop is shared."""
_BLOCKING = 0.05
"""Seconds from which a wait is more than jitter, and within which a ready task gets its turn."""
_FEWEST_BLOCKERS = 3
"""One or two may only have been the first to import something."""

_stopwatch: ContextVar["Stopwatch | None"] = ContextVar("evalkit-stopwatch", default=None)


class Turns:
    """A loop's task factory, which times each step of the tasks that it makes."""

    def __init__(self, earlier: Any) -> None:
        self.earlier, self.users = earlier, 0
        self.held = 0.0
        """Seconds of all long steps so far."""
        self.step_began = 0.0
        self._held_when_free = self._last_ended = 0.0

    def __call__(self, loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> Any:
        work = _Timed(work, self) if asyncio.iscoroutine(work) else work
        if self.earlier:
            return self.earlier(loop, work, **options)
        return asyncio.Task(work, loop=loop, **options)

    def step(self, advance: Callable[..., Any], *arguments: Any) -> Any:
        self.step_began = began = time.monotonic()
        if watch := _stopwatch.get():
            watch.kept_waiting += self.held_since(watch.last_turn)
            watch.last_turn = self.held
        try:
            return advance(*arguments)
        finally:
            if (seconds := time.monotonic() - began) >= _NOTICED:
                if began - self._last_ended > _BLOCKING:
                    self._held_when_free = self.held
                self.held, self._last_ended = self.held + seconds, began + seconds
            if watch := _stopwatch.get():
                watch.last_turn = self.held
                watch.blocked |= seconds >= _BLOCKING

    def held_since(self, turn: float) -> float:
        """What came before the loop was last free cannot have delayed a task that still waits."""
        free = time.monotonic() - self._last_ended > _BLOCKING
        return 0 if free else self.held - max(turn, self._held_when_free)


@contextmanager
def timing_turns() -> Iterator[Turns]:
    """On the running loop, where experiments that overlap share one."""
    loop = asyncio.get_running_loop()
    factory: Any = loop.get_task_factory()
    turns = factory if isinstance(factory, Turns) else Turns(factory)
    turns.users += 1
    loop.set_task_factory(turns)
    try:
        yield turns
    finally:
        turns.users -= 1
        factory = loop.get_task_factory()
        if not turns.users and factory is turns:
            loop.set_task_factory(turns.earlier)


class _Timed(Coroutine[Any, Any, Any]):
    def __init__(self, work: Any, turns: Turns) -> None:
        self._work, self._turns = work, turns

    def send(self, value: Any) -> Any:
        return self._turns.step(self._work.send, value)

    def throw(self, *error: Any) -> Any:
        return self._turns.step(self._work.throw, *error)

    def close(self) -> None:
        self._work.close()

    def __await__(self) -> Any:
        return self._work.__await__()

    def __getattr__(self, name: str) -> Any:
        """anyio and debuggers look into a task's coroutine."""
        return getattr(self._work, name)


class Stopwatch:
    """Times the current task and those that it starts."""

    def __init__(self, turns: Turns) -> None:
        self._turns, self._began = turns, time.monotonic()
        self.last_turn, self.kept_waiting, self.blocked = turns.held, 0.0, False
        _stopwatch.set(self)

    def read(self) -> tuple[float, float]:
        """The seconds so far, and how many of them are in doubt."""
        seconds = time.monotonic() - self._began
        doubtful = min(seconds, self.kept_waiting + self._turns.held_since(self.last_turn))
        return seconds, doubtful if doubtful >= _BLOCKING else 0.0

    def has_blocked(self) -> bool:
        """In an earlier step, or in the one that asks."""
        return self.blocked or time.monotonic() - self._turns.step_began >= _BLOCKING

    @asynccontextmanager
    async def timeout(self, allowed: float | None) -> AsyncIterator[asyncio.Timeout]:
        """As `asyncio.timeout`, but the time in doubt does not count."""
        loop, timer = asyncio.get_running_loop(), None

        def look(allowed: float) -> None:
            nonlocal timer
            seconds, doubtful = self.read()
            if (left := allowed - seconds + doubtful) > 0:
                timer = loop.call_later(left, look, allowed)
            else:
                limit.reschedule(loop.time())

        async with asyncio.timeout(None) as limit:
            if allowed:
                look(allowed)
            try:
                yield limit
            finally:
                if timer:
                    timer.cancel()


class Overlap:
    """Lets runs overlap until the task proves to block, and from then on takes one at a time."""

    def __init__(self) -> None:
        self.has_ended = False
        self._runs = self._blockers = self._in_doubt = self._going = 0
        self._alone, self._none_going = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        if self.has_ended:
            async with self._alone:
                if self._going:
                    await self._none_going.wait()
                yield
            return
        self._going += 1
        try:
            yield
        finally:
            self._going -= 1
            if self.has_ended and not self._going:
                self._none_going.set()

    def count(self, blocked: bool, in_doubt: bool) -> None:
        self._runs += 1
        self._blockers += blocked
        self._in_doubt += in_doubt
        usual = self._blockers >= max(_FEWEST_BLOCKERS, self._runs / 2)
        self.has_ended |= usual and self._in_doubt >= _FEWEST_BLOCKERS
