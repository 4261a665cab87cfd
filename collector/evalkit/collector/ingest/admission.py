"""Bounds the exports that are in memory at once, and shares their turns among agents."""

import threading
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from evalkit.domain.errors import Unavailable

WORKING = 16
WAITING = 224
THREADS = WORKING + WAITING + 16
"""A server with this many always has one free to refuse with, so no queue forms before it."""

_SPARE, _FEW = 8, 4
"""More turns, for agents that have few, so that one agent's slow uploads cannot hold them all."""
_WAIT_SECONDS = 5
_BYTES = 128 << 20
_OVERLOADED = "the collector is overloaded; send the export again shortly"


@dataclass(eq=False)
class _Waiter:
    called: threading.Event = field(default_factory=threading.Event)
    admitted: bool = False


class Admission:
    """One agent may take every turn while it is alone, and gives way as soon as it is not."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._working: dict[Hashable, int] = {}
        self._at_work = 0
        self._waiting: dict[Hashable, deque[_Waiter]] = {}
        """Only agents that have an export waiting, the one served longest ago first."""
        self._room = threading.Condition()
        self._bytes = 0

    @contextmanager
    def turn(self, agent: Hashable) -> Iterator[None]:
        """Take it before reading the body."""
        with self._lock:
            waiter = self._enter(agent)
        if waiter and not waiter.called.wait(_WAIT_SECONDS):
            with self._lock:
                if not waiter.called.is_set():
                    self._call(agent, waiter, admitted=False)
        if waiter and not waiter.admitted:
            raise Unavailable(_OVERLOADED)
        try:
            yield
        finally:
            with self._lock:
                self._count(agent, -1)
                if self._waiting:
                    least_served = min(self._waiting, key=lambda a: self._working.get(a, 0))
                    if self._may_start(least_served):
                        self._call(least_served, self._waiting[least_served][0], admitted=True)

    def _enter(self, agent: Hashable) -> _Waiter | None:
        """None if it may start at once."""
        if self._may_start(agent):
            self._count(agent, 1)
            return None
        if sum(map(len, self._waiting.values())) >= WAITING:
            noisiest = max(self._waiting, key=lambda a: len(self._waiting[a]))
            if len(self._waiting[noisiest]) <= len(self._waiting.get(agent, ())) + 1:
                raise Unavailable(_OVERLOADED)
            self._call(noisiest, self._waiting[noisiest][-1], admitted=False)
        self._waiting.setdefault(agent, deque()).append(waiter := _Waiter())
        return waiter

    def _may_start(self, agent: Hashable) -> bool:
        return self._at_work < WORKING + (_SPARE if self._working.get(agent, 0) < _FEW else 0)

    def _call(self, agent: Hashable, waiter: _Waiter, admitted: bool) -> None:
        queue = self._waiting.pop(agent)
        queue.remove(waiter)
        if queue:
            self._waiting[agent] = queue
        if admitted:
            self._count(agent, 1)
        waiter.admitted = admitted
        waiter.called.set()

    def _count(self, agent: Hashable, change: int) -> None:
        self._at_work += change
        if turns := self._working.pop(agent, 0) + change:
            self._working[agent] = turns

    @contextmanager
    def room_for(self, size: int) -> Iterator[None]:
        """Take it before parsing, which needs several times the body's size."""
        with self._room:
            if not self._room.wait_for(lambda: self._bytes + size <= _BYTES, _WAIT_SECONDS):
                raise Unavailable(_OVERLOADED)
            self._bytes += size
        try:
            yield
        finally:
            with self._room:
                self._bytes -= size
                self._room.notify_all()
