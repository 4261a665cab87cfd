"""Cuts a trace file into its records, one in memory at a time, whatever its layout."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import zstandard

from evalkit.client.traces import wire

MAX_FRAME_BYTES = 1 << 30
_BLOCK = 1 << 20
_LOOK_BACK = 4096
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
# A protobuf export also begins with a line feed, and its length may be a brace.
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?[\s\[]*(?:\{\s*(?:"[^"\n]*"\s*:|\})|\]?\s*\Z)')
# No JSON document has this within it, so it parts JSON lines and pretty-printed ones alike.
_BETWEEN_DOCUMENTS = re.compile(rb"\}[ \t\r]*\n\s*(?=\{)")


class Record(NamedTuple):
    body: bytes | bytearray
    json: bool
    unfinished: bool = False
    """It is a JSON file's last, with no line end, so its writer may still be at it."""


class CutShort(ValueError):
    def __init__(self) -> None:
        super().__init__("the file ends in the middle of it")


class NotTraces(ValueError):
    """The file is of another kind altogether."""


def read_records(file: io.BufferedReader) -> Iterator[Record]:
    """Raises ValueError at the first record that cannot be cut out."""
    try:
        stream = _inflated(file)
        head = stream.peek(4096)[:4096]
        if _JSON_START.match(head):
            yield from _documents(stream)
        elif head[0] == 0x0A:
            yield from _resources(stream)
        elif head[0] < MAX_FRAME_BYTES >> 24 and _begins_a_frame(head[4:]):
            yield from _frames(stream)
        else:
            raise NotTraces("it is neither JSON in UTF-8 nor OTLP protobuf")
    except EOFError:
        raise CutShort from None
    except (gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
        raise ValueError(f"its compression is damaged: {error}") from None


def _inflated(file: io.BufferedReader) -> io.BufferedReader:
    magic = file.peek(4)
    if not magic.startswith((_GZIP, _ZSTD)):
        return file
    blocks = _zstd_blocks(file) if magic.startswith(_ZSTD) else _gzip_blocks(file)
    return io.BufferedReader(_Blocks(blocks), _BLOCK)


def _gzip_blocks(file: io.BufferedReader) -> Iterator[bytes]:
    return iter(partial(gzip.GzipFile(fileobj=file).read1, _BLOCK), b"")


def _zstd_blocks(file: io.BufferedReader) -> Iterator[bytes]:
    """The library's own reader takes a frame that is cut short for the end of the data."""
    decompressor = zstandard.ZstdDecompressor()
    frame = decompressor.decompressobj()
    for packed in iter(partial(file.read, 16 << 10), b""):
        while packed:
            frame = decompressor.decompressobj() if frame.eof else frame
            yield frame.decompress(packed)
            packed = frame.unused_data if frame.eof else b""
    if not frame.eof:
        raise EOFError


class _Blocks(io.RawIOBase):
    """Gives each block as it comes, so that all before a fault is read before it is raised."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _documents(stream: io.BufferedReader) -> Iterator[Record]:
    held = bytearray()
    try:
        while block := stream.read1(_BLOCK):
            searched = max(len(held) - _LOOK_BACK, 0)
            held += block
            start = 0
            for end in [found.end() for found in _BETWEEN_DOCUMENTS.finditer(held, searched)]:
                yield Record(held[start:end], True)
                start = end
            del held[:start]
    except EOFError:
        if held.endswith(b"}\n"):
            yield Record(held, True)
        raise
    if held and not held.isspace():
        yield Record(held, True, unfinished=not held.endswith(b"\n"))


def _resources(stream: io.BufferedReader) -> Iterator[Record]:
    """A bare protobuf export, or several end to end. Each resource is an export by itself."""
    while tag := stream.read(1):
        length = _exactly(stream, 1)
        while length[-1] & 0x80 and len(length) < 5:
            length += _exactly(stream, 1)
        size, _ = wire.varint(memoryview(length), 0)
        if tag != b"\n":
            raise ValueError("it is not OTLP protobuf")
        yield Record(b"".join((tag, length, _exactly(stream, size))), False)


def _begins_a_frame(body: bytes) -> bool:
    return body.startswith((_ZSTD, b"\n", b"{"))


def _frames(stream: io.BufferedReader) -> Iterator[Record]:
    """The Collector's file exporter puts four big-endian bytes of length before each export."""
    while stream.peek(1):
        body = _exactly(stream, int.from_bytes(_exactly(stream, 4), "big"))
        if body.startswith(_ZSTD):
            body = _unpacked(body)
        yield Record(body, body.startswith(b"{"))


def _unpacked(body: bytes) -> bytes:
    whole = io.BytesIO()
    for block in zstandard.ZstdDecompressor().read_to_iter(body):
        _check_size(whole.tell() + len(block))
        whole.write(block)
    return whole.getvalue()


def _check_size(size: int) -> None:
    if size > MAX_FRAME_BYTES:
        raise ValueError(f"it is over the limit of {MAX_FRAME_BYTES >> 30} GiB, or damaged")


def _exactly(stream: io.BufferedReader, size: int) -> bytes:
    _check_size(size)
    if len(data := stream.read(size)) < size:
        raise CutShort
    return data
