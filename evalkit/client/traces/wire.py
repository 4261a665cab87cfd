"""The little of protobuf's wire format that slicing an OTLP export needs.

https://protobuf.dev/programming-guides/encoding/
"""

from collections.abc import Iterator
from typing import Any

VARINT, FIXED64, SIZED, FIXED32 = 0, 1, 2, 5
_WIDTHS = {FIXED64: 8, FIXED32: 4}


def fields(message: memoryview) -> Iterator[tuple[int, int, Any]]:
    """Each field's number, wire type and value. ValueError if it is not protobuf."""
    place, end = 0, len(message)
    while place < end:
        tag, place = varint(message, place)
        if (kind := tag & 7) == VARINT:
            number, place = varint(message, place)
            yield tag >> 3, kind, number
            continue
        size, place = varint(message, place) if kind == SIZED else (_WIDTHS.get(kind, end), place)
        if place + size > end:
            raise ValueError("it is not protobuf, or it is cut short")
        yield tag >> 3, kind, message[place : place + size]
        place += size


def varint(message: memoryview, place: int) -> tuple[int, int]:
    """The number at `place`, and the place after it."""
    number = shift = 0
    for byte in message[place : place + 10]:
        place += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, place
        shift += 7
    raise ValueError("it is not protobuf, or it is cut short")


def sized(number: int, value: bytes | memoryview) -> bytes:
    """A field that holds bytes, text or a message."""
    head, size = bytearray([number << 3 | SIZED]), len(value)
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    head.append(size)
    return b"".join((head, value))
