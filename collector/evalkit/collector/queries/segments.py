"""The index of runs: segments of an agent's timeline, each searchable and already added up.

A segment never changes: `services/run_index.py` drops it. So a new format needs only a migration
that empties the table.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec
import zstandard
from sqlalchemy import bindparam, select

from evalkit.collector.queries import sums
from evalkit.collector.queries.listed import ORDER, Listed, RunReader
from evalkit.collector.queries.terms import Search, labels_of, words_of
from evalkit.storage.database import MAX_KEYS, Database, run_prepared
from evalkit.storage.tables.runs import segment_parts, segments

RUNS = "runs"
_BUCKETS = 32
_FEW = 300
"""Looking for so many places in a text is quicker than making a set of it."""
_FIRST_PLACE = 0x80
"""A run's place in its segment is written as one character, from this one on."""

_BUILT = (
    select(*segments.c["since", "until", "id", "runs"])
    .where(segments.c.agent_id == bindparam("agent"), segments.c.runs.is_not(None))
    .where(segments.c.until > bindparam("since"))
    .order_by(segments.c.until.desc())
)

decode_runs = msgspec.msgpack.Decoder(tuple[list[str], list[int]]).decode
"""The part `RUNS`: ids and start times, newest first."""
decode_days = msgspec.msgpack.Decoder(dict[str, list[sums.Day]]).decode
"""The part "day", by source."""
decode_groups = msgspec.msgpack.Decoder(dict[str, tuple[list[str], list[bytes]]]).decode
"""The part for any other grouping: by source, the keys and their sums."""


class Stretch(NamedTuple):
    """A part of a window of time, with the segment that covers it, if one does."""

    since: int
    until: int
    id: str = ""
    runs: int = 0
    whole: bool = False
    """All of the segment lies in the window."""


def stretches(reader: RunReader, since: int, until: int) -> list[Stretch]:
    """The whole window, newest first."""
    found = []
    for row in run_prepared(reader.connection, _BUILT, agent=reader.agent_id, since=since):
        if row.since < until:
            if row.until < until:
                found.append(Stretch(row.until, until))
            period = max(row.since, since), min(row.until, until)
            found.append(Stretch(*period, row.id, row.runs, period == (row.since, row.until)))
            until = period[0]
    return [*found, Stretch(since, until)] if since < until else found


@cache
def _parts(database: Database) -> Any:
    part = segment_parts.c
    return select(part.segment_id, part.content).where(
        database.among(part.segment_id, "ids"), part.name == bindparam("name")
    )


def read_parts(reader: RunReader, ids: Sequence[str], name: str) -> Iterator[tuple[str, bytes]]:
    """Each segment's id with its part of this name, in no order."""
    decompress, statement = zstandard.ZstdDecompressor().decompress, _parts(reader.database)
    for start in range(0, len(ids), MAX_KEYS):
        some = list(ids[start : start + MAX_KEYS])
        for id, content in run_prepared(reader.connection, statement, ids=some, name=name):
            yield id, decompress(content)


def build_parts(runs: list[Listed]) -> dict[str, bytes]:
    runs.sort(key=ORDER, reverse=True)
    by_source: dict[str, list[Listed]] = defaultdict(list)
    for run in runs:
        by_source[run.source].append(run)
    values: dict[str, Any] = {
        RUNS: ([run.run_id for run in runs], [run.started_at for run in runs]),
        "day": {source: sums.by_day(some) for source, some in by_source.items()},
    }
    for by, group in sums.GROUPINGS.items():
        values[by] = {source: _columns(group(some)) for source, some in by_source.items()}
    parts = {name: msgspec.msgpack.encode(value) for name, value in values.items()}
    compress = zstandard.ZstdCompressor(level=3).compress
    return {name: compress(content) for name, content in (parts | _term_parts(runs)).items()}


def _columns(groups: sums.Groups) -> tuple[list[str], list[bytes]]:
    return list(groups), [each.to_bytes(sums.WIDTH, "little") for each in groups.values()]


def _term_parts(runs: list[Listed]) -> dict[str, bytes]:
    """A line for each term: the term, a tab, and the places of the runs that have it."""
    words: dict[str, list[str]] = defaultdict(list)
    labels: dict[str, list[str]] = defaultdict(list)
    for number, run in enumerate(runs, _FIRST_PLACE):
        place = chr(number)
        for word in words_of(run):
            words[word].append(place)
        for label in labels_of(run):
            labels[label].append(place)
    lines: dict[str, list[str]] = defaultdict(list)
    for term, places in sorted((words | {_escaped(k): v for k, v in labels.items()}).items()):
        lines[_bucket(term if term[0] == "=" else term[0])].append(f"\n{term}\t{''.join(places)}")
    return {name: "".join(some).encode(errors="surrogatepass") for name, some in lines.items()}


def _escaped(label: str) -> str:
    return f"={label!a}"


def _bucket(key: str) -> str:
    """A word goes by its first character, so that one part has all that begin alike."""
    number = ord(key) if len(key) == 1 else zlib.crc32(key.encode())
    return f"terms {number % _BUCKETS}"


def places_matching(reader: RunReader, ids: Sequence[str], search: Search) -> dict[str, list[int]]:
    """By segment, the places in its part `RUNS` of the runs that match, in order."""
    # Long words tend to be rare, and a segment that lacks one term is not read for the next.
    wanted = [(word, word[0]) for word in sorted(search.beginnings, key=len, reverse=True)]
    wanted += [
        (label + "\t", label) for label in map(_escaped, sorted(search.labels, reverse=True))
    ]
    found: dict[str, str] | None = None
    for beginning, key in wanted:
        parts = read_parts(reader, ids if found is None else list(found), _bucket(key))
        having = {id: _places(lines, f"\n{beginning}".encode()) for id, lines in parts}
        if found is not None:
            having = {id: _in_both(places, found[id]) for id, places in having.items()}
        found = {id: places for id, places in having.items() if places}
    return {
        id: [ord(place) - _FIRST_PLACE for place in sorted(set(places))]
        for id, places in (found or {}).items()
    }


def _places(lines: bytes, beginning: bytes) -> str:
    if (first := lines.find(beginning)) < 0:
        return ""
    end = lines.find(b"\n", lines.rfind(beginning) + 1)
    matching = lines[first : end if end > 0 else None].decode(errors="surrogatepass")
    return "".join([line.partition("\t")[2] for line in matching.split("\n")])


def _in_both(some: str, others: str) -> str:
    few, many = sorted((some, others), key=len)
    held = many if len(few) < _FEW else set(many)
    return "".join(filter(held.__contains__, few))
