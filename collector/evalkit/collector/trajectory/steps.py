"""Steps while they are being built, and their form in ATIF."""

from dataclasses import dataclass, field

from evalkit.domain.jsontext import Json


@dataclass(eq=False)
class ToolCall:
    id: str
    name: str
    arguments: Json | None
    """None when the spans do not say."""
    result: str | None = None
    error: str | None = None
    ran: bool = False
    """Whether a tool span has been matched to it."""
    extra: Json = field(default_factory=dict)
    subagent_id: str | None = None


@dataclass(eq=False)
class Step:
    source: str
    message: str
    timestamp: str | None = None
    calls: list[ToolCall] = field(default_factory=list)
    fields: Json = field(default_factory=dict)
    """Further ATIF fields; those that are None are left out."""
    extra: Json = field(default_factory=dict)


def to_atif(steps: list[Step]) -> list[Json]:
    used_ids: set[str] = set()
    return [_step(number, step, used_ids) for number, step in enumerate(steps, 1)]


def known(document: Json) -> Json:
    return {name: value for name, value in document.items() if value is not None}


def _step(number: int, step: Step, used_ids: set[str]) -> Json:
    calls, results = [], []
    for place, call in enumerate(step.calls, 1):
        # Some models give no ids, and some give every call the same one.
        call_id = call.id if call.id and call.id not in used_ids else f"call_{number}_{place}"
        used_ids.add(call_id)
        calls.append(_call(call_id, call))
        if call.ran or call.result is not None or call.error:
            results.append(_result(call_id, call))
    return known(
        {
            "step_id": number,
            "timestamp": step.timestamp,
            "source": step.source,
            "message": step.message,
            **step.fields,
            "tool_calls": calls or None,
            "observation": {"results": results} if results else None,
            "extra": known(step.extra) or None,
        }
    )


def _call(call_id: str, call: ToolCall) -> Json:
    document = {"tool_call_id": call_id, "function_name": call.name, "arguments": call.arguments}
    if call.arguments is None:
        document |= {"arguments": {}, "extra": {"arguments_unknown": True}}
    return document


def _result(call_id: str, call: ToolCall) -> Json:
    refs = [{"trajectory_id": call.subagent_id}] if call.subagent_id else None
    return known(
        {
            "source_call_id": call_id,
            "content": call.error if call.result is None else call.result,
            "subagent_trajectory_ref": refs,
            "extra": known({"error": call.error, **call.extra}) or None,
        }
    )
