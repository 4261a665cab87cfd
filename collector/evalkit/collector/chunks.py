"""A chunk: some of one trace's spans and log records, compressed, beside their digest."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec
import zstandard

from evalkit.collector.mapping.engine import Mapping
from evalkit.collector.otlp import records
from evalkit.collector.otlp.records import Log, Span
from evalkit.collector.sessions.digest import Digest, read_facts

_WORTH_COMPRESSING = 600
"""A digest of fewer bytes is stored as it is."""

_encode_digest = msgspec.msgpack.Encoder().encode
_decode_digest = msgspec.msgpack.Decoder(Digest).decode


class _Shared:
    """Lends zstd's contexts. One for each of the collector's threads would be 150 MB."""

    def __init__(self, make: Callable[[], Callable[[bytes], bytes]]) -> None:
        self._make = make
        self._free: list[Callable[[bytes], bytes]] = []

    def call(self, data: bytes) -> bytes:
        try:
            method = self._free.pop()
        except IndexError:
            method = self._make()
        result = method(data)
        self._free.append(method)
        return result


compress = _Shared(lambda: zstandard.ZstdCompressor(level=1, write_checksum=True).compress).call
decompress = _Shared(lambda: zstandard.ZstdDecompressor().decompress).call


class Contents(NamedTuple):
    trace_id: bytes
    spans: list[Span]
    logs: list[Log]


class Chunk(msgspec.Struct, array_like=True, eq=False, gc=False):
    trace_id: bytes
    stamp: int
    digest: Digest
    id: int | None = None
    """None until it is stored. A stored chunk's bytes are loaded only when they are needed."""
    packed_digest: bytes = b""
    spans: bytes | None = None
    logs: bytes | None = None
    large: bool = False
    """Whether a stored chunk takes so much room that joining it to others would save little."""


def pack(share: Contents, mapping: Mapping) -> Chunk:
    """Log records must already be attached to their spans, as `unpack` leaves them."""
    trace_id, spans, logs = share
    digest = Digest(read_facts(spans, mapping))
    if logs:
        held = {facts.id for facts in digest.spans}
        digest.awaited = tuple(sorted({log.otlp.span_id for log in logs} - held))
    return Chunk(
        trace_id,
        mapping.stamp,
        digest,
        packed_digest=_pack_digest(digest),
        spans=compress(records.write(spans)) if spans else None,
        logs=compress(records.write(logs)) if logs else None,
    )


def join(parts: list[Chunk]) -> Chunk:
    """Without reading the spans. The parts have one stamp, no span in common and no log records."""
    digest = Digest([facts for part in parts for facts in part.digest.spans])
    spans = compress(b"".join([decompress(part.spans) for part in parts if part.spans]))
    return Chunk(parts[0].trace_id, parts[0].stamp, digest, None, _pack_digest(digest), spans)


def _pack_digest(digest: Digest) -> bytes:
    encoded = _encode_digest(digest)
    return encoded if len(encoded) < _WORTH_COMPRESSING else compress(encoded)


def unpack_digest(packed: bytes) -> Digest:
    if packed.startswith(zstandard.FRAME_HEADER):
        packed = decompress(packed)
    return _decode_digest(packed)


def unpack(trace_id: bytes, stored: Iterable[Any]) -> Contents:
    """From chunks or their rows: each span once, with its log records attached."""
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
