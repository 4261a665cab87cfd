"""Bounds the exports that are in memory at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from evalkit.domain.errors import Unavailable

WORKING = 16
WAITING = 224
THREADS = WORKING + WAITING + 16
"""A server with this many always has one free to refuse with, so no queue forms before it."""

_UPLOADS = WORKING // 2
_WAIT_SECONDS = 5
_BYTES = 128 << 20
_OVERLOADED = "the collector is overloaded; send the export again shortly"


class Admission:
    def __init__(self) -> None:
        self._present = threading.BoundedSemaphore(WORKING + WAITING)
        self._working = threading.BoundedSemaphore(WORKING)
        self._uploads: dict[int, threading.Semaphore] = {}
        self._room = threading.Condition()
        self._bytes = 0

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Take it before reading the body."""
        if not self._present.acquire(blocking=False):
            raise Unavailable(_OVERLOADED)
        try:
            if not self._working.acquire(timeout=_WAIT_SECONDS):
                raise Unavailable(_OVERLOADED)
            try:
                yield
            finally:
                self._working.release()
        finally:
            self._present.release()

    @contextmanager
    def upload(self, agent_id: int) -> Iterator[None]:
        """Take it in a turn, to read the body, so that no agent's slow senders hold every turn."""
        if (uploads := self._uploads.get(agent_id)) is None:
            uploads = self._uploads.setdefault(agent_id, threading.Semaphore(_UPLOADS))
        if not uploads.acquire(blocking=False):
            self._working.release()
            admitted = uploads.acquire(timeout=_WAIT_SECONDS)
            self._working.acquire()
            if not admitted:
                raise Unavailable(_OVERLOADED)
        try:
            yield
        finally:
            uploads.release()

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
