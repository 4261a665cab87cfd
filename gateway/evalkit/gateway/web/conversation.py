"""A trajectory as a page shows it: each result beside its call, and sub-agents inside theirs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from evalkit.domain.errors import NotFound
from evalkit.domain.jsontext import Json
from evalkit.domain.trajectories import (
    ToolCall,
    error_of,
    pair_results,
    results_of,
    subagents_by_id,
    text_of,
)

FIRST_STEPS = 150
"""How many steps a page starts with, sub-agents' included."""


@dataclass
class Call:
    name: str | None
    """None for a result that answers no call."""
    arguments: Json | None = None
    result: str | None = None
    error: str | None = None
    subagents: list["Conversation"] = field(default_factory=list)


@dataclass
class Step:
    id: int
    source: str
    message: str
    reasoning: str | None
    model: str | None
    metrics: Json
    copied: bool
    calls: list[Call]


@dataclass
class Conversation:
    subagent_id: str
    """Empty for the main agent's."""
    name: str
    steps: list[Step]
    length: int
    end: int
    """Where `steps` stops. The rest is fetched when it is asked for."""
    uncalled: list["Conversation"]


def lay_out(
    trajectory: Json, subagent_id: str = "", start: int = 0, budget: int = FIRST_STEPS
) -> Conversation:
    if subagent_id:
        found = (each for each in _nested(trajectory) if each["trajectory_id"] == subagent_id)
        if not (trajectory := next(found, {})):
            raise NotFound(f'the run has no sub-agent "{subagent_id}"')
    return _Layout(budget).conversation(trajectory, subagent_id, start)


def _nested(trajectory: Json) -> Iterator[Json]:
    for subagent in subagents_by_id(trajectory).values():
        yield subagent
        yield from _nested(subagent)


def _called_ids(result: Json) -> list[str]:
    return [each.get("trajectory_id") for each in result.get("subagent_trajectory_ref") or ()]


class _Layout:
    def __init__(self, budget: int) -> None:
        self._budget = budget

    def conversation(self, trajectory: Json, subagent_id: str, start: int = 0) -> Conversation:
        given, subagents, steps = trajectory["steps"], subagents_by_id(trajectory), []
        for step, issued, strays in list(pair_results(given))[start:]:
            if self._budget <= 0:
                break
            self._budget -= 1
            steps.append(self._step(step, self._calls(issued, strays, subagents)))
        end, uncalled = start + len(steps), []
        if subagents and end >= len(given):
            called = {id for s in given for result in results_of(s) for id in _called_ids(result)}
            uncalled = [self.conversation(s, id) for id, s in subagents.items() if id not in called]
        name = trajectory["agent"]["name"]
        return Conversation(subagent_id, name, steps, len(given), end, uncalled)

    def _step(self, step: Json, calls: list[Call]) -> Step:
        return Step(
            id=step["step_id"],
            source=step["source"],
            message=text_of(step["message"]),
            reasoning=step.get("reasoning_content"),
            model=step.get("model_name"),
            metrics=step.get("metrics") or {},
            copied=bool(step.get("is_copied_context")),
            calls=calls,
        )

    def _calls(
        self, issued: list[ToolCall], strays: list[Json], subagents: dict[str, Json]
    ) -> list[Call]:
        def called(result: Json) -> list[Conversation]:
            ids = (id for id in _called_ids(result) if id in subagents)
            return [self.conversation(subagents.pop(id), id) for id in ids]

        calls = [
            Call(
                each.name or "No name",
                each.arguments,
                each.result,
                each.error,
                called(each.observed or {}),
            )
            for each in issued
        ]
        return calls + [
            Call(None, None, text_of(each.get("content")), error_of(each), called(each))
            for each in strays
        ]
