"""Builds a session's ATIF trajectory: one agent step for each model call."""

import heapq
from collections import Counter
from collections.abc import Iterator

from evalkit.collector.sessions.digest import Facts
from evalkit.collector.sessions.outline import Outline, stating_root
from evalkit.collector.sessions.summary import Tally, cost_of, period, user_of
from evalkit.collector.trajectory import spans as reading
from evalkit.collector.trajectory.history import History
from evalkit.collector.trajectory.imported import imported_trajectory
from evalkit.collector.trajectory.pairing import Placed, Position, pair
from evalkit.collector.trajectory.session import Session, Turn
from evalkit.collector.trajectory.spans import ModelCall, timestamp
from evalkit.collector.trajectory.steps import Step, ToolCall, known, to_atif
from evalkit.domain.atif import MAX_NESTING
from evalkit.domain.jsontext import Json, as_text
from evalkit.domain.times import SECOND
from evalkit.domain.trajectories import UNCOUNTED
from evalkit.services.prices import Prices

SCHEMA_VERSION = "ATIF-v1.8"
MAX_DEPTH = MAX_NESTING - 1
"""Sub-agents that are nested deeper are listed in the one at this depth, so that ATIF's reader
takes the result."""

TRUNCATED = (
    "Some spans arrived with attributes dropped or cut, so steps may be incomplete. Raise "
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT, and unset "
    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT in the agent."
)


def build_trajectory(session: Session, agent_name: str, prices: Prices) -> Json | None:
    """None if the spans hold no step."""
    return imported_trajectory(session) or _Builder(session, agent_name, prices).build()


class _Builder:
    def __init__(self, session: Session, agent_name: str, prices: Prices) -> None:
        self._session = session
        self._agent_name = agent_name
        self._prices = prices
        self._outline = outline = Outline(
            (turn.facts for turn in session.turns),
            lambda spans: reading.given_arguments(session, spans),
        )
        self._model_calls = set(outline.calls)
        self._items: dict[Facts | None, list[Facts]] = {None: []}
        """The model calls and tool runs within each tool run; under None, the main agent's."""
        for item in sorted(outline.calls + outline.tools, key=self._position):
            self._items.setdefault(outline.inside.get(item), []).append(item)
        self._has_content = False

    def build(self) -> Json | None:
        document, _ = self._trajectory(None, 0)
        if not document["steps"]:
            return None
        session, spans = self._session, list(self._session.turn_of)
        start, end = period(spans)
        truncated = any(reading.is_truncated(session, facts) for facts in spans)
        errors = [reading.error_of(session, facts) for facts in spans if not facts.parent]
        document["extra"] = known(
            {
                "user": user_of(spans),
                "trace_ids": [turn.trace.id.hex() for turn in session.turns],
                "duration_seconds": (end - start) / SECOND,
                "error": min(filter(None, errors), default=None),
                "truncated": truncated or None,
                "content_captured": None if self._has_content or not self._model_calls else False,
            }
        )
        return document | ({"notes": TRUNCATED} if truncated else {})

    def _position(self, item: Facts) -> Position:
        return self._session.position[self._outline.spans_of(item)[0]]

    def _trajectory(self, within: Facts | None, depth: int) -> tuple[Json, Tally]:
        items, spans_of = self._items[within], self._outline.spans_of
        total = Tally()
        calls: dict[Facts, ModelCall] = {}
        runs: dict[Facts, ToolCall] = {}
        for item in items:
            if item in self._model_calls:
                total.add_call(item, cost := cost_of(item, self._prices))
                calls[item] = reading.read_model_call(self._session, item, spans_of(item), cost)
                self._has_content |= bool(calls[item].prompt or calls[item].step.message)
            else:
                runs[item] = reading.read_tool_run(self._session, item, spans_of(item))
                if earlier := self._outline.retried.get(item):
                    reading.add_attempts(self._session, runs[item], earlier, spans_of)
        subagents = []
        for item in self._with_subagents(list(runs), depth):
            subagent, its_total = self._trajectory(item, depth + 1)
            if item in runs:
                runs[item].subagent_id = subagent["trajectory_id"]
            subagents.append(subagent)
            total.add(its_total)
        steps = self._steps(_after_their_causes(items, calls), calls, runs, main=within is None)
        document = {
            "schema_version": SCHEMA_VERSION,
            "session_id": self._session.id,
            "trajectory_id": self._trajectory_id(within),
            "agent": self._agent(list(calls) or items, within),
            "steps": to_atif(steps),
            "final_metrics": _final_metrics(total, steps),
            "subagent_trajectories": subagents or None,
        }
        return known(document), total

    def _with_subagents(self, runs: list[Facts], depth: int) -> list[Facts]:
        found = [run for run in runs if run in self._items] if depth <= MAX_DEPTH else []
        for run in found if depth == MAX_DEPTH else ():
            found += [item for item in self._items[run] if item in self._items]
        return found

    def _trajectory_id(self, within: Facts | None) -> str:
        if within is None:
            return self._session.id
        span = self._outline.spans_of(within)[0]
        return f"{self._session.turn_of[span].trace.id.hex()}-{span.id.hex()}"

    def _steps(
        self,
        items: list[Facts],
        calls: dict[Facts, ModelCall],
        runs: dict[Facts, ToolCall],
        main: bool,
    ) -> list[Step]:
        paired = pair(
            [Placed(self._position(i), call) for i in calls for call in calls[i].step.calls],
            [Placed(self._position(item), run) for item, run in runs.items()],
        )
        for run, call in paired.items():
            call.result = call.result if run.result is None else run.result
            call.error, call.ran = run.error or call.error, True
            call.extra, call.subagent_id = run.extra, run.subagent_id
        steps: list[Step] = []
        history = History(steps)
        for turn, its_items in self._turns(items, main):
            history.begin_turn()
            first, current = len(steps), None
            for item in its_items:
                if item in calls:
                    current = calls[item].step
                    prompt, whole = calls[item].prompt, calls[item].whole
                    if whole and history.ends_in_prefill(prompt):
                        prompt, current.extra["prefill"] = prompt[:-1], prompt[-1].text
                    history.add_prompt(prompt, current.timestamp, whole)
                    history.add_reply(current)
                elif runs[item] not in paired:
                    if current is None:
                        current = Step("agent", "", timestamp(item.start), fields=dict(_NO_MODEL))
                        history.add_reply(current)
                    current.calls.append(runs[item])
            if main:
                self._use_what_the_root_states(turn, steps, first)
        return steps

    def _turns(self, items: list[Facts], main: bool) -> Iterator[tuple[Turn, list[Facts]]]:
        """The main agent also has turns in which nothing was called."""
        turns: dict[Turn, list[Facts]] = {turn: [] for turn in self._session.turns} if main else {}
        for item in items:
            turn = self._session.turn_of[self._outline.spans_of(item)[0]]
            turns.setdefault(turn, []).append(item)
        return iter(turns.items())

    def _use_what_the_root_states(self, turn: Turn, steps: list[Step], first: int) -> None:
        """Frameworks wrap the user's words in a prompt, and dig the answer out of a reply."""
        if (root := stating_root(turn.facts)) is None:
            return
        reader, span = self._session.read(root)
        question, answer = reader.stated("input", span), reader.stated("output", span)
        own = [step for step in steps[first:] if not step.fields.get("is_copied_context")]
        asked = [step for step in own if step.source == "user"]
        if question.strip() and not asked:
            opening = next((step for step in own if step.source != "system"), None)
            place = steps.index(opening, first) if opening else len(steps)
            steps.insert(place, Step("user", question, timestamp(root.start)))
        elif wrapping := [s for s in asked if question.strip() and _wraps(s.message, question)]:
            wrapping.sort(key=lambda step: step.message.strip() != question.strip())
            if wrapping[0].message.strip() != question.strip():
                wrapping[0].extra["prompt"], wrapping[0].message = wrapping[0].message, question
            for step in wrapping[1:]:
                if step.message.strip() != question.strip():
                    step.source = "system"
        if question.strip():
            _mark_reminders(own)
        if answer.strip():
            _use_answer(answer, [s for s in own if s.source == "agent"], steps, root)

    def _agent(self, items: list[Facts], within: Facts | None) -> Json:
        session = self._session
        spans = self._outline.spans_of(items[0]) if items else session.turns[0].facts[:1]
        resource = session.span(spans[0]).origin.resource_attributes()
        name = reading.agent_name(session, spans[0]) if items else None
        if within and name == reading.agent_name(session, self._outline.spans_of(within)[0]):
            name = None
        return known(
            {
                "name": name or (within.name if within else self._agent_name),
                "version": as_text(resource.get("service.version")) or "unknown",
                "model_name": next((item.model for item in items if item.model), None),
                "tool_definitions": reading.tool_definitions(session, spans) if items else None,
            }
        )


_NO_MODEL = {"llm_call_count": 0}


def _mark_reminders(steps: list[Step]) -> None:
    """What is put to the model between its tool calls and its answer is not the user's."""
    at_work = False
    for step in steps:
        if step.source == "agent":
            at_work = bool(step.calls and step.fields["llm_call_count"])
        elif at_work:
            step.source = "system"


def _wraps(text: str, words: str) -> bool:
    """Whether `words` are in `text`, and not as part of a longer word."""
    before, found, after = text.partition(words := words.strip())
    edges = (before[-1:] + words[0], words[-1] + after[:1])
    return bool(found) and not any(len(e) == 2 and e.isascii() and e.isalnum() for e in edges)


def _use_answer(answer: str, replies: list[Step], steps: list[Step], root: Facts) -> None:
    last = replies[-1] if replies else None
    if last and last.message.strip() == answer.strip():
        return
    if last and not last.calls and last.extra.pop("reply_unknown", None):
        last.message = answer
    elif last is None or last.calls or not last.message:
        steps.append(Step("agent", answer, timestamp(root.end), fields=dict(_NO_MODEL)))
    elif _wraps(last.message, answer):
        last.extra["reply"], last.message = last.message, answer
    elif any(reply.message.strip() == answer.strip() for reply in replies):
        # The calls after it only checked the answer, or gave the chat a title.
        steps.append(Step("agent", answer, timestamp(root.end), fields=dict(_NO_MODEL)))


def _after_their_causes(items: list[Facts], calls: dict[Facts, ModelCall]) -> list[Facts]:
    """`items` in order, except that a call whose prompt holds a tool call follows its maker."""
    times = Counter(c.id for call in calls.values() for c in call.step.calls)
    places = {item: place for place, item in enumerate(items)}
    makers = {
        c.id: item for item, call in calls.items() for c in call.step.calls if times[c.id] == 1
    }
    makers.pop("", None)
    causes = {}
    for item, call in calls.items():
        ids = (c.id for message in reversed(call.prompt) for c in message.calls)
        if maker := next((makers[i] for i in ids if makers.get(i, item) is not item), None):
            causes[item] = maker
    if all(places[maker] < places[item] for item, maker in causes.items()):
        return items
    effects: dict[Facts, list[int]] = {}
    for item, maker in causes.items():
        effects.setdefault(maker, []).append(places[item])
    ready = [places[item] for item in items if item not in causes]
    ordered = []
    while ready:
        ordered.append(items[heapq.heappop(ready)])
        for place in effects.get(ordered[-1], ()):
            heapq.heappush(ready, place)
    return ordered if len(ordered) == len(items) else items


def _final_metrics(total: Tally, steps: list[Step]) -> Json:
    return known(
        {
            "total_prompt_tokens": total.prompt_tokens,
            "total_completion_tokens": total.completion_tokens,
            "total_cached_tokens": total.cached_tokens,
            "total_cost_usd": total.cost_usd,
            "total_steps": len(steps),
            "extra": {UNCOUNTED: total.uncounted} if total.uncounted else None,
        }
    )
