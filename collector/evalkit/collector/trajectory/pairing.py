"""Pairs the tool runs in spans with the calls that the model made."""

from collections import Counter, deque
from collections.abc import Callable, Hashable
from typing import NamedTuple

from evalkit.collector.trajectory.steps import ToolCall
from evalkit.domain import jsontext

Position = tuple[int, int]


class Placed(NamedTuple):
    position: Position
    call: ToolCall


def pair(issued: list[Placed], runs: list[Placed]) -> dict[ToolCall, ToolCall]:
    """From each run to its call, which has the same name. Both lists are in order.

    Ids decide first, then arguments, then order alone: parallel calls of one tool often have no id.
    """
    paired: dict[ToolCall, ToolCall] = {}
    times = Counter((position, call.id) for position, call in issued)
    shared = {call_id for (_, call_id), count in times.items() if count > 1}

    def by_id(call: ToolCall) -> Hashable:
        """Some models give every call in a reply the same id."""
        return (call.name, call.id) if call.id and call.id not in shared else None

    for key in (by_id, _by_arguments, _by_values, _by_name):
        if len(paired) < min(len(issued), len(runs)):
            taken = set(paired.values())
            free = [placed for placed in issued if placed.call not in taken]
            paired |= _pair_by(key, free, [run for run in runs if run.call not in paired])
    return paired


def _pair_by(
    key_of: Callable[[ToolCall], Hashable], issued: list[Placed], runs: list[Placed]
) -> dict[ToolCall, ToolCall]:
    """A run takes the first free call of the latest reply before it."""
    replies: dict[Hashable, list[tuple[Position, deque[ToolCall]]]] = {}
    early: list[tuple[Hashable, ToolCall]] = []
    paired = {}
    events = [(placed, False) for placed in issued] + [(placed, True) for placed in runs]
    for (position, call), is_run in sorted(events, key=lambda event: event[0].position):
        if (key := key_of(call)) is None:
            continue
        stack = replies.setdefault(key, [])
        if not is_run:
            if not stack or stack[-1][0] != position:
                stack.append((position, deque()))
            stack[-1][1].append(call)
        elif stack:
            paired[call] = stack[-1][1].popleft()
            if not stack[-1][1]:
                stack.pop()
        else:
            early.append((key, call))
    # A skewed clock can put a run before its call.
    left = {key: (c for _, calls in stack for c in calls) for key, stack in replies.items()}
    return paired | {run: found for key, run in early if (found := next(left[key], None))}


def _by_arguments(call: ToolCall) -> Hashable:
    return (call.arguments and (call.name, jsontext.dumps(call.arguments, sort_keys=True))) or None


def _by_values(call: ToolCall) -> Hashable:
    """Some tool spans have the arguments without their names."""
    if not call.arguments:
        return None
    positional = call.arguments.get("args")
    values = positional if isinstance(positional, list) else call.arguments.values()
    return (call.name, *sorted(map(jsontext.as_text, values)))


def _by_name(call: ToolCall) -> Hashable:
    return call.name
