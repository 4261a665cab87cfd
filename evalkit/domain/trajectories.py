"""Facts about a trajectory: a strict ATIF v1.8 document, from `read_atif` or the collector."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evalkit.domain import jsontext
from evalkit.domain.atif import decode_arguments
from evalkit.domain.jsontext import Json

UNCOUNTED = "calls_without_tokens"
"""In the `extra` of `final_metrics`: the model calls that its token totals leave out."""


@dataclass(slots=True)
class ToolCall:
    name: str
    arguments: Json | None
    """None when the trace did not capture them."""
    step_id: int
    subagent: str = ""
    """The name of the sub-agent that made it; empty for the main agent."""
    result: str | None = None
    error: str | None = None
    observed: Json | None = field(default=None, compare=False, repr=False)
    """The result as the trajectory has it."""

    @property
    def place(self) -> str:
        return f"step {self.step_id}" + (f" of {self.subagent}" if self.subagent else "")

    def __str__(self) -> str:
        return call_text(self.name, self.arguments)


class Totals(NamedTuple):
    """Sub-agents included. None is unknown, never zero."""

    steps: int
    """The agent's own steps: not the user's or the system's."""
    prompt_tokens: int | None
    completion_tokens: int | None
    cached_tokens: int | None
    cost_usd: float | None


def extra(value: Json, key: str) -> Any:
    return (value.get("extra") or {}).get(key)


def call_text(name: str, arguments: Json | None) -> str:
    return f"{name}({'?' if arguments is None else jsontext.as_text(arguments or '')})"


def text_of(content: str | list[Json] | None) -> str:
    """A message or result as text, with a note in place of each image or sound."""
    if not isinstance(content, list):
        return content or ""
    return "\n".join(
        part["text"] if part["type"] == "text" else f"[{part['type']}: {part['source']['path']}]"
        for part in content
    )


def results_of(step: Json) -> list[Json]:
    return (step.get("observation") or {}).get("results") or []


def error_of(result: Json) -> str | None:
    error = extra(result, "error")
    if error is None or error is False:
        return None
    return jsontext.as_text(error) if error and error is not True else "it failed"


def arguments_of(call: Json) -> Json | None:
    if extra(call, "arguments_unknown"):
        return None
    return decode_arguments(call.get("arguments")) or {}


def final_answer(trajectory: Json) -> str | None:
    """The last thing that the main agent said since the user last spoke."""
    for step in reversed(trajectory["steps"]):
        if step["source"] == "user":
            break
        if step["source"] == "agent" and (text := text_of(step["message"])):
            return text
    return None


def subagents_by_id(trajectory: Json) -> dict[str, Json]:
    return {sub["trajectory_id"]: sub for sub in trajectory.get("subagent_trajectories") or ()}


def take_called(step: Json, subagents: dict[str, Json]) -> Iterator[Json]:
    """Remove from `subagents` those that this step called, so that each is visited once."""
    for result in results_of(step):
        for reference in result.get("subagent_trajectory_ref") or ():
            if subagent := subagents.pop(reference.get("trajectory_id"), None):
                yield subagent


def own_steps(trajectory: Json) -> Iterator[Json]:
    """Without those that only repeat another trajectory."""
    return (step for step in trajectory["steps"] if not step.get("is_copied_context"))


def agent_steps(trajectory: Json) -> Iterator[Json]:
    """Sub-agents' included, in no useful order."""
    yield from (step for step in own_steps(trajectory) if step["source"] == "agent")
    for subagent in trajectory.get("subagent_trajectories") or ():
        yield from agent_steps(subagent)


def tool_calls(trajectory: Json, subagent: str = "") -> list[ToolCall]:
    """In the order of issue: a sub-agent's calls follow those of the step that called it."""
    calls: list[ToolCall] = []
    subagents = subagents_by_id(trajectory)
    for step, issued, _ in pair_results(own_steps(trajectory), subagent):
        calls += issued
        for called in take_called(step, subagents):
            calls += tool_calls(called, called["agent"]["name"])
    for unreferenced in subagents.values():
        calls += tool_calls(unreferenced, unreferenced["agent"]["name"])
    return calls


def pair_results(
    steps: Iterable[Json], subagent: str = ""
) -> Iterator[tuple[Json, list[ToolCall], list[Json]]]:
    """Each step, its calls, and its results that answer none. A later step may answer a call."""
    waiting: dict[str | None, deque[ToolCall]] = defaultdict(deque)
    for step in steps:
        given = step.get("tool_calls") or ()
        issued = [
            ToolCall(call["function_name"], arguments_of(call), step["step_id"], subagent)
            for call in given
        ]
        # Some models use one id again in every step, so the newest calls take it over.
        for call in given:
            waiting[call["tool_call_id"]].clear()
        for call, made in zip(given, issued, strict=True):
            waiting[call["tool_call_id"]].append(made)
        yield step, issued, _attach(results_of(step), issued, waiting)


def _attach(
    results: list[Json], issued: list[ToolCall], waiting: dict[str | None, deque[ToolCall]]
) -> list[Json]:
    """Results that name no call go, in order, to the step's calls that have none."""
    unnamed, strays = [], []
    for result in results:
        call_id = result.get("source_call_id") or extra(result, "source_call_id")
        if not isinstance(call_id, str):
            unnamed.append(result)
        elif waiting[call_id]:
            _answer(waiting[call_id].popleft(), result)
        else:
            strays.append(result)
    unanswered = [call for call in issued if call.result is None]
    for call, result in zip(unanswered, unnamed, strict=False):
        _answer(call, result)
    return strays + unnamed[len(unanswered) :]


def _answer(call: ToolCall, result: Json) -> None:
    call.result, call.error = text_of(result.get("content")), error_of(result)
    call.observed = result


def step_metrics(trajectory: Json) -> list[Json]:
    """One for each step that called a model."""
    return [s.get("metrics") or {} for s in agent_steps(trajectory) if s.get("llm_call_count") != 0]


def totals(trajectory: Json) -> Totals:
    """The document's own totals, or else the sum of its steps if every model call has a figure."""
    stated = trajectory.get("final_metrics") or {}
    metrics = step_metrics(trajectory)

    def total(name: str) -> Any:
        partial = name in ("prompt_tokens", "completion_tokens") and extra(stated, UNCOUNTED)
        if stated.get(f"total_{name}") is not None and not partial:
            return stated[f"total_{name}"]
        known = [each[name] for each in metrics if each.get(name) is not None]
        complete = len(known) == len(metrics) or name == "cached_tokens"
        return sum(known) if known and complete else None

    return Totals(sum(1 for _ in agent_steps(trajectory)), *map(total, Totals._fields[1:]))
