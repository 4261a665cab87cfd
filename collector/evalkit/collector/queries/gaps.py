"""What a session's spans leave unknown, each with its cause and its mend."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator

from evalkit.collector.chunks import Contents
from evalkit.collector.mapping.sources import to_name
from evalkit.collector.otlp.values import plain
from evalkit.collector.sessions.outline import Outline
from evalkit.collector.sessions.summary import cost_of, only_sets_up
from evalkit.collector.trajectory.session import Session
from evalkit.collector.trajectory.spans import lost_events
from evalkit.domain.jsontext import Json
from evalkit.domain.terminal import counted, one_line
from evalkit.domain.trajectories import extra
from evalkit.rpc.v1.traces_pb2 import Gap
from evalkit.services.prices import Prices

_NAMED = 5
# The likeliest first.
_SESSION_WORDS = [
    re.compile(words, re.IGNORECASE)
    for words in (
        "session",
        "conversation|dialog",
        r".[._]thread|^thread_|threadid",  # thread.id and thread.name are the operating system's
        r"(chat|ticket|run|job|task|request|correlation)[._-]?id$",
    )
]


def session_gaps(
    session: Session, outline: Outline, trajectory: Json | None, prices: Prices, ref: str
) -> Iterator[Gap]:
    """Build the trajectory first: JSON that was cut is found only by reading it."""
    if session.turns and all(only_sets_up(turn.facts) for turn in session.turns):
        cause = "These spans only create an agent, so they are not listed as a run."
        yield Gap(code="only_setup", cause=cause, mend="Check a session in which the agent ran.")
        return
    push = f"`evalkit traces mapping push {ref} FILE`"
    if not any(facts.session for facts in session.turn_of):
        yield _no_session_id(session, push)
    if not (outline.calls or outline.tools):
        yield _no_calls(session, push)
    if trajectory and extra(trajectory, "content_captured") is False:
        yield Gap(
            code="no_content",
            cause="The model calls hold no messages, so content capture seems to be off.",
            mend="Turn it on in the agent. GenAI: set "
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT (true, or SPAN_ONLY under the "
            "latest conventions), and export log records as well as spans. OpenInference: unset "
            "OPENINFERENCE_HIDE_*. OpenLLMetry: TRACELOOP_TRACE_CONTENT=true. Vercel AI: "
            'recordInputs and recordOutputs. For your own spans, give the rule "input" and '
            '"output".',
        )
    yield from _truncation(session)
    if missing := {facts.parent for turn in session.turns for facts in turn.orphans()}:
        yield Gap(
            code="missing_parents",
            cause=f"{counted(len(missing), 'parent span')} did not arrive: {_ids(missing)}.",
            mend="A span is sent once it ends, so the run may still be going. Otherwise call the "
            "tracer provider's shutdown() before exit, raise OTEL_BSP_MAX_QUEUE_SIZE, and export "
            "from every process of the trace to this agent.",
        )
    yield from _usage_gaps(outline, prices)


def stray_logs(traces: Iterable[Contents]) -> Iterator[Gap]:
    awaited: list[bytes] = []
    for trace in traces:
        held = {span.otlp.span_id for span in trace.spans}
        awaited += [log.otlp.span_id for log in trace.logs if log.otlp.span_id not in held]
    if awaited:
        yield Gap(
            code="logs_without_span",
            cause=f"{counted(len(awaited), 'log record')} came without the span that they were "
            f"written in: {_ids(set(awaited))}.",
            mend="They are kept until it comes. Send spans to the same server and agent as log "
            "records, and check that the sampler keeps them.",
        )


def _no_session_id(session: Session, push: str) -> Gap:
    cause = "No span names a session, so each trace is a run of its own, named by its id."
    if not (found := _session_candidates(session)):
        mend = "Set the attribute session.id on the root span. Its children inherit it."
        return Gap(code="no_session_id", cause=cause, mend=mend)
    listed = _some(
        f'{key}{" (resource)" if on_resource else ""} = "{one_line(value, 40)}"'
        for (key, on_resource), value in found.items()
    )
    key, on_resource = next(iter(found))
    mapping = {"extends": "auto", "session_id": {"resource": key} if on_resource else key}
    return Gap(
        code="no_session_id",
        cause=f"{cause} Likely candidates: {listed}.",
        mend=f"Set session.id on the root span, or save {json.dumps(mapping)} and run {push}.",
    )


def _session_candidates(session: Session) -> dict[tuple[str, bool], str]:
    """By key and whether that is the resource's."""
    spans = [session.span(facts) for facts in session.turn_of]
    values = {
        (key, False): plain(span.attributes[place].value)
        for span in {span.shape: span for span in spans}.values()
        for key, place in span.shape.places.items()
        if _likeliness(key) is not None
    }
    for origin in dict.fromkeys(span.origin for span in spans):
        attributes = origin.resource_attributes()
        values |= {(k, True): v for k, v in attributes.items() if _likeliness(k) is not None}
    ranked = sorted(values, key=lambda at: (_likeliness(at[0]), at[0][-2:].lower() != "id", at))
    return {at: name for at in ranked if (name := to_name(values[at]))}


def _likeliness(key: str) -> int | None:
    return next((rank for rank, words in enumerate(_SESSION_WORDS) if words.search(key)), None)


def _no_calls(session: Session, push: str) -> Gap:
    shapes = {session.span(facts).shape for facts in session.turn_of}
    keys = sorted({key for shape in shapes for key in shape.places})
    seen = f"Their attributes: {_some(keys, 20)}." if keys else "They have no attributes."
    return Gap(
        code="no_calls",
        cause=f"No span was read as a model call or a tool call. {seen}",
        mend="Instrument the model client or the framework before it is first used. If these "
        f"spans do record the calls, write a rule for them and run {push}.",
    )


def _truncation(session: Session) -> Iterator[Gap]:
    spans = [session.span(facts) for facts in session.turn_of]
    dropped = {
        "attribute": [span.otlp.dropped_attributes_count for span in spans],
        "event": [lost_events(session, facts) for facts in session.turn_of],
    }
    for what, counts in dropped.items():
        if lost := list(filter(None, counts)):
            yield Gap(
                code=f"{what}s_dropped",
                cause=f"The agent's SDK dropped {counted(sum(lost), what)} from "
                f"{counted(len(lost), 'span')}.",
                mend=f"Raise OTEL_SPAN_{what.upper()}_COUNT_LIMIT in the agent, for instance to "
                "10000. It is 128 by default.",
            )
    if cut := sum(span.cut for span in spans):
        yield Gap(
            code="values_cut",
            cause=f"JSON was cut short in {counted(cut, 'span')}.",
            mend="Raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and "
            "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT in the agent.",
        )


def _usage_gaps(outline: Outline, prices: Prices) -> Iterator[Gap]:
    calls = [call for call in outline.calls if not call.failed]
    measured = [c for c in calls if None not in (c.prompt_tokens, c.completion_tokens)]
    if uncounted := len(calls) - len(measured):
        yield Gap(
            code="no_tokens",
            cause=f"Token counts are missing from {counted(uncounted, 'model call')}.",
            mend='When streaming from OpenAI\'s API, pass stream_options={"include_usage": true}. '
            'If the spans hold the counts, give the rule "prompt_tokens" and "completion_tokens".',
        )
    unpriced = Counter(call.model for call in measured if cost_of(call, prices) is None)
    if unnamed := unpriced.pop("", 0):
        yield Gap(
            code="no_model",
            cause=f"The model is not named in {counted(unnamed, 'call')}, so the cost is unknown.",
            mend='Set gen_ai.request.model on the span, or give the rule a "model".',
        )
    for model, _ in unpriced.most_common(_NAMED):
        yield Gap(
            code="no_price",
            cause=f'There is no price for "{model}", so the cost is unknown.',
            mend=f"An admin can run `evalkit prices set {shlex.quote(model)} --input USD --output "
            "USD`, for a million tokens each.",
        )


def _ids(span_ids: set[bytes]) -> str:
    return _some(span_id.hex() for span_id in sorted(span_ids))


def _some(names: Iterable[str], most: int = _NAMED) -> str:
    listed = list(names)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more
