"""An imported ATIF document, which is stored as one span. Those of one session are joined."""

from collections.abc import Iterable
from typing import Any

import msgspec

from evalkit.domain import trajectories
from evalkit.domain.atif import read_atif
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json

_MAX_FIGURE = 10**12


class Figures(msgspec.Struct, array_like=True, gc=False):
    prompt_tokens: int | None
    completion_tokens: int | None
    cached_tokens: int | None
    cost_usd: float | None


class Imported(msgspec.Struct, array_like=True, gc=False):
    """What the list of runs needs of a document."""

    continued: bool
    """Another document follows it."""
    stated: Figures
    added_up: Figures
    """From its steps alone."""
    calls: list[tuple[str, Figures]]
    """The model and the figures of each step that called one."""
    tools: dict[str, list[int]]
    """The calls of each tool, and how many of them failed."""


def read_document(text: Any) -> Json | None:
    """Any exporter can set the attribute, so it may hold anything."""
    try:
        return read_atif(text)
    except Invalid:
        return None


def digest_document(document: Json) -> Imported:
    tools: dict[str, list[int]] = {}
    for call in trajectories.tool_calls(document):
        counts = tools.setdefault(call.name, [0, 0])
        counts[0] += 1
        counts[1] += call.error is not None
    return Imported(
        "continued_trajectory_ref" in document,
        _figures(trajectories.totals(document)._asdict()),
        _figures(trajectories.totals(document | {"final_metrics": None})._asdict()),
        list(_calls(document)),
        tools,
    )


def first_question(document: Json) -> str:
    asked = (step["message"] for step in document["steps"] if step["source"] == "user")
    return next(filter(None, map(trajectories.text_of, asked)), "")


def total(documents: list[Imported]) -> Figures:
    """A continuation's own totals often repeat those before it, so several go by their steps."""
    if len(documents) == 1:
        return documents[0].stated
    sums: Json = {}
    for name in Figures.__struct_fields__:
        pairs = [(getattr(d.added_up, name), getattr(d.stated, name)) for d in documents if d.calls]
        values = [stated if added_up is None else added_up for added_up, stated in pairs]
        known = [value for value in values if value is not None]
        complete = len(known) == len(values) or name == "cached_tokens"
        sums[name] = round(sum(known), 12) if known and complete else None
    return Figures(**sums)


def _calls(document: Json) -> Iterable[tuple[str, Figures]]:
    for step in trajectories.own_steps(document):
        if step["source"] == "agent" and step.get("llm_call_count") != 0:
            model = step.get("model_name") or document["agent"].get("model_name") or ""
            yield model, _figures(step.get("metrics") or {})
    for subagent in document.get("subagent_trajectories") or ():
        yield from _calls(subagent)


def _figures(given: Json) -> Figures:
    """A figure that no run can have is unknown, as it is on a span."""
    values = [given.get(name) for name in Figures.__struct_fields__]
    return Figures(*[v if v is not None and 0 <= v <= _MAX_FIGURE else None for v in values])
