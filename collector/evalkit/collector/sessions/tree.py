"""A trace's spans by parentage."""

from collections.abc import Iterator

from evalkit.collector.sessions.digest import Facts, by_start


def top_down(spans: list[Facts]) -> Iterator[tuple[Facts, Facts | None]]:
    """Each span with its parent, depth first, and siblings by start time.

    A span whose parent is missing is a root. A cycle of parents is cut at its earliest span.
    """
    ordered = sorted(spans, key=by_start)
    by_id = {span.id: span for span in spans}
    children: dict[bytes, list[Facts]] = {}
    for span in reversed(ordered):
        children.setdefault(span.parent, []).append(span)
    seen: set[Facts] = set()
    roots = [span for span in ordered if span.parent not in by_id]
    for start in roots + ordered:
        if start in seen:
            continue
        stack: list[tuple[Facts, Facts | None]] = [(_top(start, by_id), None)]
        while stack:
            span, parent = stack.pop()
            if span not in seen:
                seen.add(span)
                yield span, parent
                stack += [(child, span) for child in children.get(span.id, ())]


def _top(span: Facts, by_id: dict[bytes, Facts]) -> Facts:
    climbed: dict[Facts, int] = {}
    while span.parent in by_id and span not in climbed:
        climbed[span] = len(climbed)
        span = by_id[span.parent]
    return min(list(climbed)[climbed[span] :], key=by_start) if span in climbed else span


def split_sessions(trace_id: bytes, spans: list[Facts]) -> dict[str, list[Facts]]:
    """Each span goes to the session that its outermost tagged ancestor names, itself included.

    Spans with none join the trace's first session, or else one named by the trace's id.
    """
    named = {span.session for span in spans} - {""}
    if len(named) <= 1:
        return {named.pop() if named else trace_id.hex(): spans} if spans else {}
    session_of: dict[Facts | None, str] = {None: ""}
    for span, parent in top_down(spans):
        session_of[span] = session_of[parent] or span.session
    first = min((span for span in spans if session_of[span]), key=lambda s: (s.start, s.id))
    sessions: dict[str, list[Facts]] = {}
    for span in spans:
        sessions.setdefault(session_of[span] or session_of[first], []).append(span)
    return sessions
