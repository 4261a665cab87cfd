"""Reads one model call or one tool run in full, from the spans that record it."""

from collections.abc import Callable
from dataclasses import dataclass

from evalkit.collector.mapping import payloads
from evalkit.collector.mapping.engine import TOOL
from evalkit.collector.mapping.messages import Message
from evalkit.collector.mapping.sources import to_count, to_name
from evalkit.collector.otlp.values import plain_attributes
from evalkit.collector.sessions.digest import Facts
from evalkit.collector.trajectory.history import fill
from evalkit.collector.trajectory.session import Session
from evalkit.collector.trajectory.steps import Step, ToolCall, known
from evalkit.domain.atif import MAX_ARGUMENT_DEPTH
from evalkit.domain.jsontext import Json, as_text, nests_past
from evalkit.domain.times import SECOND, to_iso

_MAX_CLIMB = 64
_SCHEMA_FIELDS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")
_TRACEBACK = "Traceback (most recent call last)"


@dataclass(eq=False)
class ModelCall:
    step: Step
    prompt: list[Message]
    whole: bool
    """False if attributes were dropped or cut."""


def timestamp(time: int) -> str | None:
    return to_iso(time) if time else None


def is_truncated(session: Session, facts: Facts) -> bool:
    """JSON that was cut is found only once the span has been read."""
    span = session.span(facts)
    return span.cut or bool(span.otlp.dropped_attributes_count or lost_events(session, facts))


def lost_events(session: Session, facts: Facts) -> int:
    """Only those that may have held content: some senders add an event for each streamed chunk."""
    dropped = session.span(facts).otlp.dropped_events_count
    return dropped if dropped and session.read(facts)[0].reads_events() else 0


def read_model_call(
    session: Session, call: Facts, spans: list[Facts], cost: float | None
) -> ModelCall:
    readers = [session.read(facts) for facts in spans]
    prompts = [reader.prompt(span) for reader, span in readers]
    best = max(range(len(spans)), key=lambda index: len(prompts[index]))
    replies = [reply for reader, span in readers if (reply := reader.reply(span))]
    # A wrapper's reply may sum up several calls; the outline has chosen whose calls count.
    replies = [reply for reply in replies if len(reply.calls) == len(call.issued)]
    reply = max(replies, key=lambda r: (bool(r.text), bool(r.reasoning)), default=None)
    step = Step("agent", reply.text if reply else "", timestamp(call.start))
    step.fields = {
        "model_name": call.model or None,
        "reasoning_content": next((r.reasoning for r in replies if r.reasoning), None),
        "metrics": _metrics(session, call, spans, cost),
        "llm_call_count": 1,
    }
    step.extra = _span_extra(call) | {
        "agent": agent_name(session, spans[0]),
        "finish_reason": session.value(spans, "finish_reason", to_name),
        "error": error_of(session, spans[0]),
        "reply_unknown": True if reply is None and not call.failed else None,
    }
    if reply:
        step.calls = [
            ToolCall(c.id, c.name, payloads.arguments_of(c.arguments)) for c in reply.calls
        ]
        by_id = {tool_call.id: tool_call for tool_call in step.calls}
        for result in reply.results:  # of tools that the provider ran
            if result.call_id in by_id:
                fill(by_id[result.call_id], result)
    return ModelCall(step, prompts[best], not is_truncated(session, spans[best]))


def given_arguments(session: Session, spans: list[Facts]) -> Json | None:
    given = session.value(spans, "input")
    return None if given is None else payloads.arguments_of(given)


def read_tool_run(session: Session, run: Facts, spans: list[Facts]) -> ToolCall:
    arguments, returned = given_arguments(session, spans), session.value(spans, "output")
    if returned is None or (run.failed and payloads.is_hollow(returned)):
        result, failed = None, False
    else:
        result, failed = payloads.result_of(returned)
    error = error_of(session, next(f for f in spans if f.failed)) if run.failed else None
    error = error or ((result or "the tool failed") if failed else None)
    return ToolCall(run.call_id, run.name, arguments, result, error, True, _span_extra(run))


def add_attempts(
    session: Session, run: ToolCall, earlier: list[Facts], spans_of: Callable[[Facts], list[Facts]]
) -> None:
    attempts = [read_tool_run(session, facts, spans_of(facts)) for facts in earlier]
    run.extra["failed_attempts"] = [
        known({"error": attempt.error, "arguments": attempt.arguments, **attempt.extra})
        for attempt in attempts
    ]


def error_of(session: Session, facts: Facts) -> str | None:
    if not facts.failed:
        return None
    span = session.span(facts).otlp
    raised = [plain_attributes(e.attributes) for e in span.events if e.name == "exception"]
    told = [event.get("exception.message") for event in raised[-1:]]
    told += [span.status.message, session.value([facts], "error")]
    told = [as_text(text).partition(_TRACEBACK)[0].strip() for text in told]
    told += [event.get("exception.type") for event in raised[-1:]]
    told.append(plain_attributes(span.attributes).get("error.type"))
    return as_text(next(filter(None, told), "the span has the status ERROR"))


def agent_name(session: Session, facts: Facts | None) -> str | None:
    """The closest name that the span or an ancestor gives, short of the tool that called it."""
    for _ in range(_MAX_CLIMB):
        if facts is None:
            break
        if name := session.value([facts], "agent_name", to_name):
            return str(name)
        parent = session.parent_of[facts]
        facts = None if parent and parent.kind == TOOL else parent
    return None


def tool_definitions(session: Session, spans: list[Facts]) -> list[Json] | None:
    """In OpenAI's shape, as ATIF wants them."""
    listed = payloads.parse(session.value(spans, "tool_definitions"))
    definitions = []
    for item in map(payloads.parse, listed if isinstance(listed, list) else ()):
        tool = item.get("function", item) if isinstance(item, dict) else None
        if isinstance(tool, dict) and "name" in tool:
            schema = next(filter(None, map(tool.get, _SCHEMA_FIELDS)), None)
            function = {"name": tool["name"], "description": tool.get("description")}
            function["parameters"] = payloads.parse(schema)
            if not nests_past(function, MAX_ARGUMENT_DEPTH):
                definitions.append({"type": "function", "function": known(function)})
    return definitions or None


def _span_extra(facts: Facts) -> Json:
    return {"span_id": facts.id.hex(), "duration_seconds": (facts.end - facts.start) / SECOND}


def _metrics(session: Session, call: Facts, spans: list[Facts], cost: float | None) -> Json | None:
    finer = {
        "reasoning_tokens": session.value(spans, "reasoning_tokens", to_count) or None,
        "cache_creation_input_tokens": call.cache_write_tokens,
    }
    metrics = {
        "prompt_tokens": call.prompt_tokens,
        "completion_tokens": call.completion_tokens,
        "cached_tokens": call.cached_tokens,
        "cost_usd": None if cost is None else round(cost, 12),
        "extra": known(finer) or None,
    }
    return known(metrics) or None
