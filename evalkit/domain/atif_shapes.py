"""The ATIF that evalkit accepts: v1.0 to v1.8, with nulls and unknown keys allowed."""

from evalkit.domain.jsontext import Json
from evalkit.domain.shapes import (
    AMOUNT,
    ANY,
    COUNT,
    DIALECT,
    FLAG,
    INTEGER,
    NULL,
    NUMBER,
    OBJECT,
    TEXT,
    choice,
    either,
    list_of,
    record,
)


def _object(*required: str, **fields: Json) -> Json:
    optional = {
        name: either(shape, NULL)
        for name, shape in fields.items()
        if name not in required and shape is not ANY
    }
    return record(*required, closed=False, **fields | optional)


def _list(item: Json) -> Json:
    return list_of(item, empty=True)


_SOURCE = _object("media_type", "path", media_type=TEXT, path=TEXT, duration_sec=AMOUNT)
_PART = _object("type", type=choice("text", "image", "audio"), text=TEXT, source=_SOURCE)
CONTENT = either(TEXT, _list(_PART))
AGENT = _object(
    "name", name=TEXT, version=TEXT, model_name=TEXT, tool_definitions=_list(OBJECT), extra=OBJECT
)
TOOL_CALL = _object(
    "function_name",
    tool_call_id=TEXT,
    function_name=TEXT,
    arguments=either(OBJECT, TEXT),
    extra=OBJECT,
)
REFERENCE = _object(trajectory_id=TEXT, trajectory_path=TEXT, session_id=TEXT, extra=OBJECT)
RESULT = _object(
    source_call_id=TEXT,
    content=ANY,
    subagent_trajectory_ref=either(REFERENCE, _list(REFERENCE)),
    extra=OBJECT,
)
METRICS = _object(
    prompt_tokens=COUNT,
    completion_tokens=COUNT,
    cached_tokens=COUNT,
    cost_usd=AMOUNT,
    prompt_token_ids=_list(INTEGER),
    completion_token_ids=_list(INTEGER),
    logprobs=_list(NUMBER),
    extra=OBJECT,
)
FINAL_METRICS = _object(
    total_prompt_tokens=COUNT,
    total_completion_tokens=COUNT,
    total_cached_tokens=COUNT,
    total_cost_usd=AMOUNT,
    total_steps=COUNT,
    extra=OBJECT,
)
STEP = _object(
    "source",
    step_id=INTEGER,
    source=choice("system", "user", "agent"),
    message=CONTENT,
    timestamp=TEXT,
    model_name=TEXT,
    reasoning_effort=either(TEXT, NUMBER),
    reasoning_content=TEXT,
    tool_calls=_list(TOOL_CALL),
    observation=_object(results=_list(RESULT)),
    metrics=METRICS,
    llm_call_count=COUNT,
    is_copied_context=FLAG,
    extra=OBJECT,
)
TRAJECTORY = _object(
    "agent",
    "steps",
    schema_version=TEXT,
    session_id=TEXT,
    trajectory_id=TEXT,
    agent=AGENT,
    steps=list_of(STEP),
    notes=TEXT,
    continued_trajectory_ref=TEXT,
    final_metrics=FINAL_METRICS,
    subagent_trajectories=_list({"$ref": "#"}),
    extra=OBJECT,
)


def accepted_schema() -> Json:
    return {"$schema": DIALECT, "title": "ATIF as evalkit accepts it", **TRAJECTORY}
