"""A chunk: some of one trace's spans and log records, compressed, beside their digest."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import zstandard

from evalkit.collector.mapping.engine import Mapping
from evalkit.collector.otlp import records
from evalkit.collector.otlp.records import Log, Span
from evalkit.collector.sessions.digest import Digest, read_facts

_encode_digest = msgspec.msgpack.Encoder().encode
_decode_digest = msgspec.msgpack.Decoder(Digest).decode


class _Zstd(threading.local):
    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self.decompressor = zstandard.ZstdDecompressor()


_zstd = _Zstd()


class Contents(NamedTuple):
    trace_id: bytes
    spans: list[Span]
    logs: list[Log]


class Chunk(msgspec.Struct, eq=False, gc=False):
    trace_id: bytes
    stamp: int
    digest: Digest
    id: int | None = None
    """None until it is stored. A stored chunk's bytes are loaded only when they are needed."""
    packed_digest: bytes = b""
    spans: bytes | None = None
    logs: bytes | None = None


def pack(shares: Sequence[Contents], mapping: Mapping) -> list[Chunk]:
    """Log records must already be attached to their spans, as `unpack` leaves them."""
    digests, plain = [], []
    for _, spans, logs in shares:
        digests.append(digest := Digest(read_facts(spans, mapping)))
        if logs:
            held = {facts.id for facts in digest.spans}
            digest.awaited = tuple(sorted({log.otlp.span_id for log in logs} - held))
        plain.append(_encode_digest(digest))
        plain += [records.write(spans)] if spans else []
        plain += [records.write(logs)] if logs else []
    packed = _each(_zstd.compressor.multi_compress_to_buffer, plain)
    return [
        Chunk(
            trace_id,
            mapping.stamp,
            digest,
            packed_digest=next(packed),
            spans=next(packed) if spans else None,
            logs=next(packed) if logs else None,
        )
        for (trace_id, spans, logs), digest in zip(shares, digests, strict=True)
    ]


def unpack_digests(packed: list[bytes]) -> Iterator[Digest]:
    return map(_decode_digest, _each(_zstd.decompressor.multi_decompress_to_buffer, packed))


def unpack(trace_id: bytes, stored: Iterable[Any]) -> Contents:
    """From chunks or their rows: each span once, with its log records attached."""
    decompress = _zstd.decompressor.decompress
    stored = list(stored)
    # Protobuf messages that are joined end to end parse as one.
    spans = records.read_spans(b"".join(decompress(part.spans) for part in stored if part.spans))
    logs = records.read_logs(b"".join(decompress(part.logs) for part in stored if part.logs))
    spans = distinct(spans)
    if logs:
        logs = sorted({log.raw: log for log in logs}.values(), key=_log_time)
        of_span: dict[bytes, list[Log]] = {}
        for log in logs:
            of_span.setdefault(log.otlp.span_id, []).append(log)
        for span in spans:
            span.logs = tuple(of_span.get(span.otlp.span_id, ()))
    return Contents(trace_id, spans, logs)


def distinct(spans: list[Span]) -> list[Span]:
    """Of spans that share an id the one that ended last is kept, whichever came first."""
    by_id = {span.otlp.span_id: span for span in spans}
    if len(by_id) < len(spans):
        ranked = sorted(spans, key=lambda s: (s.otlp.end_time_unix_nano, len(s.raw), s.raw))
        return list({span.otlp.span_id: span for span in ranked}.values())
    return spans


def _log_time(log: Log) -> int:
    return log.otlp.time_unix_nano or log.otlp.observed_time_unix_nano


def _each(convert: Callable[[Any], Any], parts: list[bytes]) -> Iterator[bytes]:
    """One call for all, so that the GIL is given up once and for long enough to be of use."""
    results = convert(parts) if parts else ()
    return (results[index].tobytes() for index in range(len(parts)))
