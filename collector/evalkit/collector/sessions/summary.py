"""A session's row in the list of runs."""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

import msgspec

from evalkit.collector.mapping.engine import MODEL, OTHER, SETUP
from evalkit.collector.sessions.digest import Facts, by_end, by_start
from evalkit.collector.sessions.outline import Outline, stating_root
from evalkit.domain import imported, run_marks
from evalkit.domain.jsontext import storable
from evalkit.services.prices import Prices

_START, _END, _FAILED, _SOURCE, _USER = map(
    attrgetter, ("start", "end", "failed", "source", "user")
)
_FAILED_CALLS = attrgetter("failed_calls")
_MARKS = {run_marks.DRY_RUN, run_marks.EVAL}


class Tally(msgspec.Struct, array_like=True, gc=False):
    """Model calls added up. A count that no call gave is None."""

    calls: int = 0
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    known_cost: float | None = None
    unpriced: int = 0
    uncounted: int = 0
    """The calls that the sums of tokens leave out, wholly or in part."""

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced or self.known_cost is None else round(self.known_cost, 12)

    def add_call(self, call: Facts, cost: float | None) -> None:
        self.calls += 1
        self._add(call, cost)
        # A call that failed before it used any tokens cost nothing.
        if cost is None and not (call.failed and not call.prompt_tokens):
            self.unpriced += 1
        if (call.prompt_tokens is None or call.completion_tokens is None) and not call.failed:
            self.uncounted += 1

    def add(self, other: "Tally") -> None:
        self.calls += other.calls
        self.unpriced += other.unpriced
        self.uncounted += other.uncounted
        self._add(other, other.known_cost)

    def _add(self, counts: "Facts | Tally", cost: float | None) -> None:
        if (count := counts.prompt_tokens) is not None:
            self.prompt_tokens = (self.prompt_tokens or 0) + count
        if (count := counts.completion_tokens) is not None:
            self.completion_tokens = (self.completion_tokens or 0) + count
        if (count := counts.cached_tokens) is not None:
            self.cached_tokens = (self.cached_tokens or 0) + count
        if cost is not None:
            self.known_cost = (self.known_cost or 0) + cost


class Breakdown(msgspec.Struct, array_like=True, gc=False):
    models: dict[str, Tally]
    tools: dict[str, list[int]]
    """The calls of each tool, and how many of them failed."""


_encode_breakdown = msgspec.msgpack.Encoder().encode
decode_breakdown = msgspec.msgpack.Decoder(Breakdown).decode


class Summary(NamedTuple):
    """The columns of `sessions`."""

    agent_id: int
    session_id: str
    source: str
    started_at: int
    ended_at: int
    failed: bool
    spans: int
    llm_calls: int
    tool_calls: int
    tool_errors: int
    prompt_tokens: int | None
    completion_tokens: int | None
    cached_tokens: int | None
    cost_usd: float | None
    user: str | None
    breakdown: bytes
    question: str
    answer: str


def cost_of(call: Facts, prices: Prices) -> float | None:
    return prices.cost(
        call.model,
        call.provider,
        call.start,
        call.prompt_tokens,
        call.completion_tokens,
        call.cached_tokens,
        call.cache_write_tokens,
        call.cost_usd,
    )


def period(spans: list[Facts]) -> tuple[int, int]:
    """A span that has no time leaves the others' alone."""
    return min(filter(None, map(_START, spans)), default=0), max(map(_END, spans))


def user_of(spans: Iterable[Facts]) -> str | None:
    first = min(filter(_USER, spans), key=by_start, default=None)
    return first.user if first else None


def summarise(agent_id: int, session_id: str, traces: list[list[Facts]], prices: Prices) -> Summary:
    """`traces` holds the session's share of each of its traces."""
    spans = traces[0] if len(traces) == 1 else [span for trace in traces for span in trace]
    outline = Outline(traces)
    models: dict[str, Tally] = {}
    for call in outline.calls:
        tally = models.get(call.model) or models.setdefault(call.model, Tally())
        tally.add_call(call, cost_of(call, prices))
    total = _sum(list(models.values()))
    tools = _count_tools(outline)
    roots = list(map(stating_root, traces))
    question, answer = _question_and_answer(traces, roots)
    marks = set(map(_SOURCE, spans))
    setup = not models and all(map(only_sets_up, traces))
    summary = Summary(
        agent_id,
        session_id,
        min(marks & _MARKS, default=run_marks.SETUP if setup else run_marks.APP),
        *period(spans),
        any(not span.parent or span in roots for span in filter(_FAILED, spans)),
        len(spans),
        total.calls,
        sum([calls for calls, _ in tools.values()]),
        sum([errors for _, errors in tools.values()]),
        total.prompt_tokens,
        total.completion_tokens,
        total.cached_tokens,
        total.cost_usd,
        user_of(spans),
        _encode_breakdown(Breakdown(models, tools)),
        storable(question),
        storable(answer),
    )
    return _with_imported(summary, spans) if run_marks.IMPORTED in marks else summary


def only_sets_up(spans: list[Facts]) -> bool:
    """Whether a trace creates agents without fault, and has nothing else but what that took."""
    ids = {span.id for span in spans}
    return any(span.kind == SETUP for span in spans) and all(
        (span.kind == SETUP and not span.failed) or (span.kind == OTHER and span.parent in ids)
        for span in spans
    )


def imported_in_order(spans: Iterable[Facts]) -> list[tuple[Facts, imported.Imported]]:
    """Many documents have no times, so one that names a continuation comes first in any case."""
    held = [(span, span.imported) for span in spans if span.imported]
    return sorted(held, key=lambda pair: (not pair[1].continued, by_start(pair[0])))


def imported_breakdown(documents: list[imported.Imported]) -> Breakdown:
    breakdown = Breakdown({}, {})
    for document in documents:
        for model, used in document.calls:
            tally = Tally(1, *msgspec.structs.astuple(used))
            tally.unpriced = int(used.cost_usd is None)
            tally.uncounted = int(None in (used.prompt_tokens, used.completion_tokens))
            breakdown.models.setdefault(model, Tally()).add(tally)
        for name, (calls, errors) in document.tools.items():
            before = breakdown.tools.get(name, [0, 0])
            breakdown.tools[name] = [before[0] + calls, before[1] + errors]
    return breakdown


def _with_imported(summary: Summary, spans: list[Facts]) -> Summary:
    """Imported documents stand in place of any other spans."""
    if not (held := imported_in_order(spans)):
        return summary
    breakdown = imported_breakdown([document for _, document in held])
    return summary._replace(
        llm_calls=sum(tally.calls for tally in breakdown.models.values()),
        tool_calls=sum(calls for calls, _ in breakdown.tools.values()),
        tool_errors=sum(errors for _, errors in breakdown.tools.values()),
        breakdown=_encode_breakdown(breakdown),
        question=storable(next((span.question for span, _ in held if span.question), "")),
        answer=storable(held[-1][0].answer),
        **msgspec.structs.asdict(imported.total([document for _, document in held])),
    )


def _sum(tallies: list[Tally]) -> Tally:
    if len(tallies) == 1:
        return tallies[0]
    total = Tally()
    for tally in tallies:
        total.add(tally)
    return total


def _count_tools(outline: Outline) -> dict[str, list[int]]:
    """Each tool run answers a call of its name by the same agent, or else is a call of its own."""
    tools: dict[str, list[int]] = {}
    unanswered: dict[tuple[Facts | None, str], int] = {}
    inside = outline.inside.get
    for call in outline.calls:
        for _, name in call.issued:
            key = (inside(call), name)
            unanswered[key] = unanswered.get(key, 0) + 1
            tools.setdefault(name, [0, 0])[0] += 1
    for tool in outline.tools:
        key = (inside(tool), tool.name)
        if unanswered.get(key):
            unanswered[key] -= 1
        else:
            tools.setdefault(tool.name, [0, 0])[0] += 1
        if tool.failed:
            tools[tool.name][1] += 1
    if any(map(_FAILED_CALLS, outline.calls)):
        for name in _failed_without_spans(outline):
            tools[name][1] += 1
    return tools


def _failed_without_spans(outline: Outline) -> list[str]:
    """A tool's name for each call that only a later prompt shows to have failed."""
    failed = {call_id for call in outline.calls for call_id in call.failed_calls}
    traced = {tool.name for tool in outline.tools}
    issued = {pair for call in outline.calls for pair in call.issued}
    return [name for call_id, name in issued if call_id in failed and name not in traced]


def _question_and_answer(traces: list[list[Facts]], roots: list[Facts | None]) -> tuple[str, str]:
    asking: list[Facts] = []
    answering: list[Facts] = []
    for spans, root in zip(traces, roots, strict=True):
        if root and root.question:
            asking.append(root)
        else:
            asking += [span for span in spans if span.question and span.kind == MODEL]
        if root and root.answer:
            answering.append(root)
        else:
            answering += [span for span in spans if span.answer and span.kind == MODEL]
    return (
        min(asking, key=by_start).question if asking else "",
        max(answering, key=by_end).answer if answering else "",
    )
