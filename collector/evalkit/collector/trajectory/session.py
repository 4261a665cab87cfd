"""A session's spans, read in full."""

from collections.abc import Collection, Iterable
from typing import Any

from evalkit.collector.chunks import Contents
from evalkit.collector.mapping.engine import MODEL, TOOL, Mapping, Reader
from evalkit.collector.otlp.records import Span
from evalkit.collector.sessions.digest import Facts, read_facts
from evalkit.collector.sessions.tree import split_sessions, top_down

_PARENT_IS_REMOTE = 0x200


class ReadTrace:
    def __init__(self, contents: Contents, mapping: Mapping) -> None:
        self.id = contents.trace_id
        facts = read_facts(contents.spans, mapping)
        self.spans = dict(zip(facts, contents.spans, strict=True))
        self.sessions = split_sessions(self.id, facts)


class Turn:
    """A session's share of one trace."""

    def __init__(self, trace: ReadTrace, facts: list[Facts]) -> None:
        self.trace = trace
        self.facts = facts

    def orphans(self) -> list[Facts]:
        """Spans whose parent has not arrived, leaving out a root whose parent is the caller's."""
        held = {facts.id for facts in self.trace.spans}
        orphans = [facts for facts in self.facts if facts.parent and facts.parent not in held]
        if any(not facts.parent for facts in self.facts):
            return orphans
        flags = {facts: self.trace.spans[facts].otlp.flags for facts in orphans}
        local = [facts for facts in orphans if not flags[facts] & _PARENT_IS_REMOTE]
        # Older SDKs do not say whether a parent is remote.
        if len(local) == 1 and not flags[local[0]] and local[0].session:
            return local if local[0].kind in (MODEL, TOOL) else []
        return local


class Session:
    def __init__(self, session_id: str, turns: list[Turn], mapping: Mapping) -> None:
        self.id = session_id
        self.turns = sorted(turns, key=lambda t: (min(f.start for f in t.facts), t.trace.id))
        self.mapping = mapping
        self.turn_of = {facts: turn for turn in turns for facts in turn.facts}
        self.parent_of: dict[Facts, Facts | None] = {}
        self.position: dict[Facts, tuple[int, int]] = {}
        """Sorts spans by start time, but never outside of their parent's time."""
        for turn in self.turns:
            self._place(turn)

    @classmethod
    def among(
        cls,
        traces: Iterable[ReadTrace],
        session_ids: list[str],
        bare: Collection[bytes],
        mapping: Mapping,
    ) -> "Session":
        """The sessions of these ids as one. The traces in `bare` have joined them whole."""
        turns = []
        for trace in traces:
            names = dict.fromkeys(
                [*session_ids, trace.id.hex()] if trace.id in bare else session_ids
            )
            if facts := [f for name in names for f in trace.sessions.get(name, ())]:
                turns.append(Turn(trace, facts))
        return cls(session_ids[0], turns, mapping)

    def span(self, facts: Facts) -> Span:
        return self.turn_of[facts].trace.spans[facts]

    def read(self, facts: Facts) -> tuple[Reader, Span]:
        span = self.span(facts)
        return self.mapping.reader(span), span

    def value(self, spans: Iterable[Facts], field: str, convert: Any = None) -> Any:
        """From the first of `spans` that has it."""
        for facts in spans:
            reader, span = self.read(facts)
            if (value := reader.value(field, span, convert)) is not None:
                return value
        return None

    def missing_evidence(self) -> str:
        """Why a trajectory evaluator may not rely on these spans; empty if it may."""
        if not self.turns:
            return "no spans have arrived"
        if not any(facts.kind in (MODEL, TOOL) or facts.imported for facts in self.turn_of):
            return "no span was read as a model call or a tool call"
        if missing := {facts.parent for turn in self.turns for facts in turn.orphans()}:
            return (
                f"{len(missing)} parent span{'s have' if len(missing) > 1 else ' has'} not arrived"
            )
        return ""

    def _place(self, turn: Turn) -> None:
        shift: dict[Facts, int] = {}
        for facts, parent in top_down(turn.facts):
            start = facts.start
            if parent:
                start = max(start, parent.start)
                if parent.end > parent.start:
                    start = min(start, parent.end)
                start += shift[parent]
            shift[facts] = start - facts.start
            self.parent_of[facts] = parent
            self.position[facts] = (start, len(self.position))
