"""Rewrites a trace's chunks so that each span is stored once, with its log records."""

from collections import Counter
from collections.abc import Iterator

from zstandard import frame_content_size

from evalkit.collector.chunks import Chunk, Contents, join, pack, unpack
from evalkit.collector.mapping.engine import Mapping
from evalkit.collector.otlp.records import Log, Span
from evalkit.collector.store import Store

_SMALL = 8
"""Once a trace has this many chunks of fewer spans than this, they are joined to compress well."""
_CHUNK_BYTES = 8 << 20


def untidy(chunks: list[Chunk], mapping: Mapping) -> list[Chunk]:
    """Those of one trace's chunks that overlap, are crumbs, or were read by another mapping."""
    if any(chunk.stamp != mapping.stamp for chunk in chunks):
        return chunks
    if len(chunks) == 1:
        return []
    ids = [_ids(chunk) for chunk in chunks]
    found = set()
    if len({span_id for some in ids for span_id in some}) < sum(map(len, ids)):
        times = Counter(span_id for some in ids for span_id in some)
        found = {c for c, some in zip(chunks, ids, strict=True) if any(times[i] > 1 for i in some)}
    small = [c for c, some in zip(chunks, ids, strict=True) if len(some) < _SMALL and not c.large]
    if len(small) >= _SMALL:
        found.update(small)
    return [chunk for chunk in chunks if chunk in found]


def rewrite(store: Store, chunks: list[Chunk], mapping: Mapping, quickly: bool) -> list[Chunk]:
    """New chunks with the same contents. The caller stores them and deletes the old.

    If it is done `quickly`, the digest may keep text that no session will show.
    """
    store.load_bodies(chunks)
    if quickly and _need_no_reading(chunks, mapping):
        return [join(chunks)]
    return [pack(part, mapping) for part in bounded(unpack(chunks[0].trace_id, chunks))]


def _need_no_reading(chunks: list[Chunk], mapping: Mapping) -> bool:
    ids = [span_id for chunk in chunks for span_id in _ids(chunk)]
    return (
        all(chunk.stamp == mapping.stamp and not chunk.logs for chunk in chunks)
        and len(set(ids)) == len(ids)
        and sum(frame_content_size(chunk.spans) for chunk in chunks if chunk.spans) <= _CHUNK_BYTES
    )


def _ids(chunk: Chunk) -> list[bytes]:
    return [*[facts.id for facts in chunk.digest.spans], *chunk.digest.awaited]


def bounded(contents: Contents) -> Iterator[Contents]:
    held = {span.otlp.span_id for span in contents.spans}
    logs: list[Log] = [log for log in contents.logs if log.otlp.span_id not in held]
    spans: list[Span] = []
    size = 0
    for span in contents.spans:
        spans.append(span)
        logs += span.logs
        size += len(span.raw) + sum(len(log.raw) for log in span.logs)
        if size >= _CHUNK_BYTES:
            yield Contents(contents.trace_id, spans, logs)
            spans, logs, size = [], [], 0
    if spans or logs:
        yield Contents(contents.trace_id, spans, logs)
