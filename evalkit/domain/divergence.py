"""Where two runs of a case part. What the agent says along the way is never the same twice, so
only its calls, their results and its answer count."""

from collections.abc import Iterator
from itertools import groupby, zip_longest

from evalkit.domain import jsontext, trajectories
from evalkit.domain.jsontext import Json
from evalkit.domain.runs import Run
from evalkit.domain.terminal import one_line
from evalkit.domain.trajectories import ToolCall

_WIDTH = 200
_LEAD = 60
"""Characters kept before the first one that differs."""


def divergences(base: Run, new: Run) -> list[Json]:
    """The first difference. A result may differ by a mere timestamp, so after one of those the
    first difference in what the agent did is given too."""
    found: list[Json] = []
    for each in _differences(base, new):
        if each["kind"] != "result":
            return [*found, each]
        found = found or [each]
    return found


def _differences(base: Run, new: Run) -> Iterator[Json]:
    if base.trajectory and new.trajectory:
        before = trajectories.tool_calls(base.trajectory)
        after = _aligned(trajectories.tool_calls(new.trajectory), before)
        for old, now in zip_longest(before, after):
            if not (old and now and _same_call(old, now)):
                kind = "arguments" if old and now and old.name == now.name else "tool"
                yield _divergence(kind, _action(base, old), _action(new, now))
            elif (old.result, old.error) != (now.result, now.error):
                yield _divergence("result", _result(old), _result(now))
    old_end, new_end = _action(base, None), _action(new, None)
    if old_end[2:] != new_end[2:] or base.output != new.output:
        if old_end[2:] == new_end[2:]:
            old_end = (*old_end[:2], "returned", jsontext.as_text(base.output))
            new_end = (*new_end[:2], "returned", jsontext.as_text(new.output))
        yield _divergence("answer", old_end, new_end)


def _same_call(old: ToolCall, now: ToolCall) -> bool:
    unknown = old.arguments is None or now.arguments is None
    return old.name == now.name and (unknown or old.arguments == now.arguments)


def _aligned(calls: list[ToolCall], wanted: list[ToolCall]) -> list[ToolCall]:
    """Calls made in one step have no order, so each step's take the order of the other run."""
    ordered: list[ToolCall] = []
    for _, step in groupby(calls, lambda call: call.place):
        left = list(step)
        for other in wanted[len(ordered) : len(ordered) + len(left)]:
            alike = (i for i, call in enumerate(left) if _same_call(other, call))
            named = (i for i, call in enumerate(left) if other.name == call.name)
            ordered.append(left.pop(next(alike, next(named, 0))))
        ordered += left
    return ordered


_Event = tuple[int | None, str, str, str]
"""A step, its sub-agent, a verb, and what follows the verb."""


def _action(run: Run, call: ToolCall | None) -> _Event:
    """With no call, how the run ended."""
    if call:
        return call.step_id, call.subagent, "called", str(call)
    steps = run.trajectory["steps"] if run.trajectory else []
    last = steps[-1]["step_id"] if steps else None
    if run.error:
        return last, "", "crashed with", run.error.partition("\n")[0]
    answer = run.answer or jsontext.as_text(run.output)
    if not answer and run.trajectory:
        answer = trajectories.final_answer(run.trajectory) or ""
    return last, "", "answered", answer or "nothing"


def _result(call: ToolCall) -> _Event:
    verb, text = ("returned", call.result) if call.error is None else ("failed with", call.error)
    return call.step_id, call.subagent, f"{call.name} {verb}", text or "nothing"


def _divergence(kind: str, base: _Event, new: _Event) -> Json:
    """Long texts are shown from near the place where they differ."""
    old, now = base[3], new[3]
    pairs = enumerate(zip(old, now, strict=False))
    same = next((i for i, (a, b) in pairs if a != b), min(len(old), len(now)))
    start = same - _LEAD if same > _WIDTH - _LEAD else 0

    def side(step_id: int | None, subagent: str, verb: str, text: str) -> Json:
        shown = one_line("…" * bool(start) + text[start:], _WIDTH)
        return {"step_id": step_id, "subagent": subagent, "text": f"{verb} {shown}"}

    return {"kind": kind, "base": side(*base), "new": side(*new)}
