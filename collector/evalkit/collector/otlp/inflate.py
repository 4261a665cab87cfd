"""Undoes Content-Encoding, counting bytes so that a small body cannot fill the memory."""

import gzip
import io
import zlib
from collections.abc import Callable

import zstandard

from evalkit.domain.defaults import MAX_BODY_BYTES
from evalkit.domain.errors import Invalid, TooLarge, Unsupported

TOO_LARGE = (
    f"the export is over the limit of {MAX_BODY_BYTES >> 20} MiB after inflating; "
    "lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE"
)
_ONE_TOO_MANY = MAX_BODY_BYTES + 1


def _gzip(body: bytes) -> bytes:
    return gzip.GzipFile(fileobj=io.BytesIO(body)).read(_ONE_TOO_MANY)


def _deflate(body: bytes) -> bytes:
    stream = zlib.decompressobj()
    inflated = stream.decompress(body, _ONE_TOO_MANY)
    if not stream.eof and len(inflated) < _ONE_TOO_MANY:
        raise EOFError("it ends early")
    return inflated


def _zstd(body: bytes) -> bytes:
    decompressor = zstandard.ZstdDecompressor()
    inflated = decompressor.stream_reader(body, read_across_frames=True).read(_ONE_TOO_MANY)
    if len(inflated) < _ONE_TOO_MANY:
        # The reader takes a frame that is cut short for the end of the data.
        frame = decompressor.decompressobj()
        frame.decompress(body)
        if not frame.eof:
            raise EOFError("it ends early")
    return inflated


_DECODERS: dict[str, Callable[[bytes], bytes]] = {"gzip": _gzip, "deflate": _deflate, "zstd": _zstd}


def inflate(body: bytes, encoding: str) -> bytes:
    encoding = encoding.strip().lower()
    if encoding in ("", "identity") or not body:
        return body
    if encoding not in _DECODERS:
        raise Unsupported(f'cannot read Content-Encoding "{encoding}"; use gzip, deflate or zstd')
    try:
        inflated = _DECODERS[encoding](body)
    except (OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise Invalid(f"the body is not valid {encoding}: {error}") from None
    if len(inflated) > MAX_BODY_BYTES:
        raise TooLarge(TOO_LARGE)
    return inflated
