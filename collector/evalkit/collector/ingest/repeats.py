"""Finds bare traces that only repeat another session's model call.

A second instrumentation often records each call again, as a trace of its own with no session id.
Indexing every response id would cost a row for each call, so repeats are looked for among the
traces that ran at the same time.
"""

from collections.abc import Iterator

from evalkit.collector.mapping.engine import MODEL, OTHER
from evalkit.collector.sessions.digest import Facts
from evalkit.collector.sessions.summary import period
from evalkit.collector.store import Share, Store
from evalkit.domain.jsontext import storable
from evalkit.domain.times import DAY, LATEST, SECOND

_CLOCK_SKEW = 5 * SECOND
_MAX_GAP = 60 * SECOND
_LONGEST_CALL, _LONGEST_TRACE = DAY // 24, DAY
"""A longer one has no repeats, which bounds the search."""
_ROWS_FOR_A_QUERY = 50
"""Reading this many costs about as much as one more query."""
# Some servers draw their ids from as few as a thousand.
_DISTINCTIVE_IDS = range(16, 200)


def call_lines(spans: list[Facts]) -> str:
    lines = {
        f"{span.call_id[-12:]} {span.completion_tokens}"
        for span in spans
        if span.kind == MODEL and len(span.call_id) in _DISTINCTIVE_IDS
    }
    return storable("\n".join(lines))


def is_bare(spans: list[Facts]) -> bool:
    """Untagged, with one model call at its root and at most its HTTP spans below."""
    return (
        not any(span.session or span.kind not in (MODEL, OTHER) for span in spans)
        and any(span.kind == MODEL and not span.parent for span in spans)
        and _is_brief(spans)
    )


def _is_brief(spans: list[Facts]) -> bool:
    start, end = period(spans)
    return end - start <= _LONGEST_CALL


def repeats_of(store: Store, shares: list[Share]) -> set[bytes]:
    """The stored bare traces that have a call in common with any of `shares`."""
    shares = [share for share in shares if share.calls]
    stored = _beside(store, shares, bare=True) if shares else []
    if not stored:
        return set()
    calls = {line for share in shares for line in share.calls.split("\n")}
    return {share.trace_id for share in stored if not calls.isdisjoint(share.calls.split("\n"))}


def join_originals(store: Store, shares: list[Share]) -> dict[bytes, str]:
    """For each bare trace among `shares` that repeats a call, the session that it joins."""
    bare = [share for share in shares if share.bare and share.calls]
    if not bare:
        return {}
    fresh = {share.trace_id for share in shares}
    stored = [
        share
        for flag in (False, True)
        for share in _beside(store, bare, flag)
        if share.trace_id not in fresh
    ]
    holders: dict[str, list[Share]] = {}
    for share in shares + stored:
        for line in share.calls.split("\n"):
            holders.setdefault(line, []).append(share)
    joined = {}
    for share in bare:
        candidates = (s for line in share.calls.split("\n") for s in holders[line])
        original = min(
            (other for other in candidates if _overlap(share, other)),
            key=lambda other: (other.bare, other.started_at, other.trace_id, other.session_id),
        )
        joined[share.trace_id] = original.trace_id.hex() if original.bare else original.session_id
    return joined


def _overlap(share: Share, other: Share) -> bool:
    # Two bare traces come from one process. Allowing for skew would join a mock's separate calls.
    skew = 0 if other.bare else _CLOCK_SKEW
    if other.ended_at > share.ended_at + _LONGEST_TRACE:
        return False
    return other.started_at - skew <= share.ended_at and share.started_at <= other.ended_at + skew


def _beside(store: Store, shares: list[Share], bare: bool) -> list[Share]:
    """Stored shares, among them all that ran at the same time as one of `shares`.

    An import or a re-read brings traces from all over history, which one query would read whole.
    """
    longest = _LONGEST_CALL if bare else _LONGEST_TRACE
    periods = [(since, until, min(until + longest, LATEST)) for since, until in _periods(shares)]
    if len(periods) > 1:
        most = _ROWS_FOR_A_QUERY * len(periods) + len(shares)
        stored = store.shares_during(periods[0][0], *periods[-1][1:], bare, most)
        if len(stored) < most:
            return stored
    return [share for times in periods for share in store.shares_during(*times, bare)]


def _periods(shares: list[Share]) -> Iterator[tuple[int, int]]:
    """The times that `shares` cover, so that one late trace does not widen the search by days."""
    periods: list[list[int]] = []
    for start, end in sorted([(share.started_at, share.ended_at) for share in shares]):
        if periods and start <= periods[-1][1] + _MAX_GAP:
            periods[-1][1] = max(periods[-1][1], end)
        else:
            periods.append([start, end])
    return ((start - _CLOCK_SKEW, min(end + _CLOCK_SKEW, LATEST)) for start, end in periods)
