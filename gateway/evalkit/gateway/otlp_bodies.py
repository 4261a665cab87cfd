"""Bounds the OTLP bodies in memory, so that no slow sender can keep the room from the others."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.requests import Request

from evalkit.domain.defaults import MAX_BODY_BYTES
from evalkit.domain.errors import Unavailable
from evalkit.gateway.requests import read_body

_MAX_HELD_BYTES = 4 * MAX_BODY_BYTES
# Once room runs out, an upload is ended if it has been silent, or under way, for this long.
_SILENT_SECONDS, _SLOW_SECONDS = 1, 10
_OVERLOADED = "the collector is overloaded; send the export again shortly"


class Bodies:
    def __init__(self) -> None:
        self._held: dict[Body, int] = {}
        self._total = 0

    @contextmanager
    def room(self) -> Iterator["Body"]:
        body = Body(self)
        try:
            yield body
        finally:
            self._total -= self._held.pop(body, 0)

    def grow(self, body: "Body", size: int) -> None:
        self._held[body] = self._held.get(body, 0) + size
        self._total += size
        if self._total <= _MAX_HELD_BYTES:
            return
        for other in list(self._held):
            if other.end_if_slow():
                self._total -= self._held.pop(other)
        if self._total > _MAX_HELD_BYTES:
            raise Unavailable(_OVERLOADED)


class Body:
    def __init__(self, bodies: Bodies) -> None:
        self._bodies = bodies
        self._began = time.monotonic()
        self._slow_at = math.inf
        self._reading = asyncio.timeout(None)

    async def read(self, request: Request) -> bytes:
        try:
            async with self._reading:
                return await read_body(request, on_part=self._arrived)
        except TimeoutError:
            raise Unavailable(_OVERLOADED) from None
        finally:
            self._slow_at = math.inf

    def end_if_slow(self) -> bool:
        if slow := time.monotonic() > self._slow_at and not self._reading.expired():
            self._reading.reschedule(0)
        return slow

    def _arrived(self, size: int) -> None:
        self._slow_at = min(time.monotonic() + _SILENT_SECONDS, self._began + _SLOW_SECONDS)
        self._bodies.grow(self, size)
