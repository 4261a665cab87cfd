"""Which model calls and tool runs a session's spans record, each counted once.

The listed totals and the trajectory are both made from this outline, so they agree.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from operator import attrgetter

import msgspec

from evalkit.collector.mapping.engine import AGENT, MODEL, TOOL
from evalkit.collector.sessions.digest import Facts, by_end, by_start
from evalkit.collector.sessions.retries import find_retries
from evalkit.collector.sessions.tree import top_down
from evalkit.domain.jsontext import Json

_COUNTS = ("prompt_tokens", "completion_tokens", "cached_tokens", "cache_write_tokens", "cost_usd")
_LABELS = ("model", "provider", "call_id")
_MAX_SHARERS = 8
_FAILED = attrgetter("failed")


class _Wrappers:
    """Finds the model span that wraps each other one. Give it spans from the top down."""

    def __init__(self) -> None:
        self.around: dict[Facts, Facts | None] = {}
        self._first_inside: dict[Facts | None, Facts] = {}
        self._answered: set[Facts] = set()

    def add_call(self, call: Facts, above: Facts | None) -> None:
        self.around[call] = self.around[above] if above and above in self._answered else above
        self._first_inside.setdefault(above, call)

    def add_tool(self, above: Facts) -> None:
        """A call's span may stay open while its tools, and an agent that takes over, run."""
        own = self._first_inside.get(above)
        one_call = own is None or (own.prompt_tokens or -1) == above.prompt_tokens
        if one_call and above.issued:
            self._answered.add(above)


class Outline:
    calls: list[Facts]
    """A model call that several spans record has facts merged from them all."""
    tools: list[Facts]
    inside: dict[Facts, Facts]
    """For a sub-agent's calls and tools, the tool run that they happened in."""
    retried: dict[Facts, list[Facts]]
    """For a tool run, the attempts that failed before it, in order. They are not in `tools`."""

    def __init__(
        self,
        traces: Iterable[list[Facts]],
        arguments_in: Callable[[list[Facts]], Json | None] = lambda spans: None,
    ) -> None:
        """`arguments_in` a tool run's spans tell whose retry it is, and change no count."""
        self.calls, self.tools, self.inside, self.retried = [], [], {}, {}
        self._spans: dict[Facts, list[Facts]] = {}
        self._replaced: dict[Facts, Facts | None] = {}
        for spans in traces:
            calls = [span for span in spans if span.kind == MODEL]
            tools = [span for span in spans if span.kind == TOOL]
            if {span.parent for span in spans}.isdisjoint([span.id for span in calls + tools]):
                self.calls += calls
                self.tools += tools
            else:
                self._add_nested(spans)
        if len({call.call_id for call in self.calls}) < len(self.calls):
            self._merge_shared_responses()
        if self.tools:
            self._match_tools()
        if self.inside:
            self._drop_tool_wrappers()
            self._settle_inside()
        if any(map(_FAILED, self.tools)):
            self._join_retries(arguments_in)

    def spans_of(self, item: Facts) -> list[Facts]:
        """The spans that record a call or a tool run, the most direct first."""
        return self._spans.get(item) or [item]

    def _add_nested(self, spans: list[Facts]) -> None:
        nearest: dict[Facts | None, Facts | None] = {None: None}
        """For each span, itself or its closest ancestor that is a model or tool span."""
        in_tool: dict[Facts | None, Facts | None] = {None: None}
        wrappers = _Wrappers()
        for span, parent in top_down(spans):
            above, tool = nearest[parent], in_tool[parent]
            if span.kind == MODEL:
                wrappers.add_call(span, above if above and above.kind == MODEL else None)
            elif (
                span.kind == TOOL
                and tool
                and above
                and above.kind == TOOL
                and _same_run(span, tool)
            ):
                self._spans[tool] = [*self.spans_of(tool)[:_MAX_SHARERS], span]
                nearest[span], in_tool[span] = span, tool
                continue
            elif span.kind == TOOL:
                self.tools.append(span)
                if above and above.kind == MODEL:
                    wrappers.add_tool(above)
            if tool and span.kind in (MODEL, TOOL):
                self.inside[span] = tool
            nearest[span] = span if span.kind in (MODEL, TOOL) else above
            in_tool[span] = span if span.kind == TOOL else tool
        self._merge_wrappers(list(wrappers.around.items()))

    def _merge_wrappers(self, wrapped: list[tuple[Facts, Facts | None]]) -> None:
        """A model span around others is the same call, or only the sum of them."""
        within: dict[Facts | None, list[Facts]] = {}
        for span, wrapper in reversed(wrapped):
            if calls := within.pop(span, None):
                last = max(calls, key=lambda call: (not call.failed, by_end(call)))
                sums = sum(call.prompt_tokens is not None for call in calls) > 1
                calls[calls.index(last)] = self._merged([last, span], [last] if sums else None)
            within.setdefault(wrapper, []).extend(calls or [span])
        self.calls += within.get(None, ())

    def _merge_shared_responses(self) -> None:
        kept: list[Facts] = []
        places: dict[str, list[int]] = {}
        for call in sorted(self.calls, key=by_start):
            sharers = places.setdefault(call.call_id, [])[-_MAX_SHARERS:] if call.call_id else []
            place = next((place for place in sharers if self._same_call(kept[place], call)), None)
            if place is None:
                places.setdefault(call.call_id, []).append(len(kept))
                kept.append(call)
            else:
                # The span within the agent's own trace says where the call belongs.
                kept[place] = self._merged(sorted([kept[place], call], key=lambda c: not c.parent))
        self.calls = kept

    def _same_call(self, earlier: Facts, later: Facts) -> bool:
        """Some servers repeat response ids, so sharing one is not enough."""
        counts = {earlier.prompt_tokens, later.prompt_tokens} - {None}
        if later.name in {span.name for span in self.spans_of(earlier)}:
            same_times = max(abs(earlier.start - later.start), abs(earlier.end - later.end))
            return len(counts) <= 1 and same_times < (earlier.end - earlier.start) // 20
        return later.start <= earlier.end or len(counts) <= 1

    def _merged(self, records: list[Facts], counted: list[Facts] | None = None) -> Facts:
        first, counted = records[0], counted or records
        call = msgspec.structs.replace(first, issued=max((r.issued for r in counted), key=len))
        for name in _COUNTS:
            known = [value for r in counted if (value := getattr(r, name)) is not None]
            setattr(call, name, max(known, default=None))
        for name in _LABELS:
            setattr(call, name, next((value for r in records if (value := getattr(r, name))), ""))
        call.failed_calls = max((record.failed_calls for record in records), key=len)
        self._spans[call] = [span for r in records for span in self.spans_of(r)][:_MAX_SHARERS]
        if tool := next((self.inside[r] for r in records if r in self.inside), None):
            self.inside[call] = tool
        return call

    def _match_tools(self) -> None:
        """A call settles the tool's name, and its id makes retries and doubles one run."""
        issued = [pair for call in self.calls for pair in call.issued]
        names = dict(issued)
        asked = {name for _, name in issued}
        if len(names) < len(issued):
            times = Counter(call_id for call_id, _ in issued)
            names = {call_id: name for call_id, name in issued if times[call_id] == 1}
        names.pop("", None)
        ids = [tool.call_id for tool in self.tools if tool.call_id]
        if len(set(ids)) == len(ids) and all(
            tool.name in asked
            and names.get(tool.call_id, tool.name) == tool.name
            and tool not in self._spans
            for tool in self.tools
        ):
            return
        runs: dict[str | Facts, list[Facts]] = {}
        for tool in sorted(self.tools, key=by_end, reverse=True):
            runs.setdefault(tool.call_id if tool.call_id in names else tool, []).append(tool)
        spelled = {_letters(name): name for name in sorted(asked)}
        self.tools = []
        for same in runs.values():
            own = same[0].name
            name = own if own in asked else _as_asked(own, spelled)
            self.tools.append(self._one_run(same, names.get(same[0].call_id, name)))

    def _one_run(self, records: list[Facts], name: str) -> Facts:
        last = records[0]
        # A span around the tool's own may have turned its exception into a result.
        failed = last.failed or max(self.spans_of(last)[1:], key=by_end, default=last).failed
        if len(records) == 1 and (name, failed) == (last.name, last.failed):
            return last
        run = msgspec.structs.replace(last, name=name, failed=failed)
        self._spans[run] = [span for record in records for span in self.spans_of(record)]
        self._replaced |= dict.fromkeys(records, run)
        if earlier := [r for r in reversed(records[1:]) if r.failed and r.end <= last.start]:
            self.retried[run] = earlier
        outermost = min(records, key=by_start)
        if outermost in self.inside and self.inside[outermost] not in records:
            self.inside[run] = self.inside[outermost]
        return run

    def _join_retries(self, arguments_in: Callable[[list[Facts]], Json | None]) -> None:
        def arguments(run: Facts) -> Json | None:
            return arguments_in(self.spans_of(run))

        if retries := find_retries(self.calls, self.tools, self.inside, arguments):
            self.tools = [tool for tool in self.tools if tool not in retries]
            for attempt in sorted(retries, key=by_start):
                self.retried.setdefault(retries[attempt], []).append(attempt)
            self._replaced |= retries
            self._settle_inside()

    def _drop_tool_wrappers(self) -> None:
        """A tool span that no model asked for, around tools that one did, only dispatches them."""
        asked = {name for call in self.calls for _, name in call.issued}
        has_model = {self.inside.get(call) for call in self.calls}
        around = {self.inside.get(tool) for tool in self.tools if tool.name in asked}
        wrappers = {t for t in self.tools if t.name not in asked and t in around} - has_model
        self.tools = [tool for tool in self.tools if tool not in wrappers]
        self._replaced |= {wrapper: self.inside.get(wrapper) for wrapper in wrappers}

    def _settle_inside(self) -> None:
        settled = {}
        for item in self.calls + self.tools:
            tool = self.inside.get(item)
            for _ in range(_MAX_SHARERS):
                tool = self._replaced.get(tool, tool) if tool else None
            if tool and tool is not item and tool not in self._replaced:
                settled[item] = tool
        self.inside = settled


def _as_asked(name: str, spelled: dict[str, str]) -> str:
    """Models know the tools of the spans "Find book" and "find_book.run" as find_book."""
    return spelled.get(_letters(name)) or spelled.get(_letters(name.rpartition(".")[0]), name)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).lower() or name


def _same_run(inner: Facts, outer: Facts) -> bool:
    if inner.call_id and outer.call_id:
        return inner.call_id == outer.call_id
    return inner.name == outer.name


def stating_root(spans: list[Facts]) -> Facts | None:
    """The agent span around the whole of a turn, whose input and output are the user's."""
    agents = [span for span in spans if span.kind == AGENT]
    if not agents:
        return None
    root = min(agents, key=lambda span: (bool(span.parent), span.start, -span.end, span.id))
    if root.parent and any(
        span.kind in (MODEL, TOOL) and not root.start <= span.start <= root.end for span in spans
    ):
        return None
    return root
