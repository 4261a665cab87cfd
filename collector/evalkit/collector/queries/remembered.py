"""The latest readings of long sessions. A page, its tabs and MCP's pages all ask for the same."""

import hashlib
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from itertools import chain
from typing import Any, TypeVar

from google.protobuf.message import Message

M = TypeVar("M", bound=Message)

_MAX_BYTES = 32 << 20
_WORTH_SECONDS = 0.01


def fingerprint(traces: Iterable[list[Any]]) -> bytes:
    """Of their chunks' bytes, so that nothing that changes them need say so."""
    hashed = hashlib.sha256()
    for chunk in chain.from_iterable(traces):
        for body in (chunk.spans or b"", chunk.logs or b""):
            hashed.update(len(body).to_bytes(8))
            hashed.update(body)
    return hashed.digest()


class Remembered:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: OrderedDict[object, bytes] = OrderedDict()
        self._bytes = 0

    def read(self, key: Hashable, kind: type[M], make: Callable[[], M]) -> M:
        """`key` must name everything that the result of `make` depends on."""
        with self._lock:
            if (held := self._held.get((kind, key))) is not None:
                self._held.move_to_end((kind, key))
                return kind.FromString(held)
        began = time.perf_counter()
        made = make()
        if time.perf_counter() - began >= _WORTH_SECONDS:
            self._keep((kind, key), made.SerializeToString())
        return made

    def _keep(self, key: object, content: bytes) -> None:
        with self._lock:
            if len(content) <= _MAX_BYTES and key not in self._held:
                self._held[key] = content
                self._bytes += len(content)
            while self._bytes > _MAX_BYTES:
                self._bytes -= len(self._held.popitem(last=False)[1])


remembered = Remembered()
