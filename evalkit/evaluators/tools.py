"""Evaluators of how the agent used its tools."""

from collections import Counter
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from evalkit.domain import jsontext
from evalkit.domain.scores import Missing, Score, verdict
from evalkit.domain.terminal import one_line
from evalkit.domain.trajectories import ToolCall
from evalkit.evaluators.definitions import listed, spelt_out
from evalkit.evaluators.tool_calls import tool_calls
from evalkit.evaluators.values import quote


def matches(name: str, patterns: Any) -> bool:
    return any(name == each or fnmatchcase(name, each) for each in listed(patterns))


def _some(descriptions: list[str]) -> str:
    more = f"; and {len(descriptions) - 5} more" if len(descriptions) > 5 else ""
    return "; ".join(descriptions[:5]) + more


def forbidden_tools(options: Any, made: list[ToolCall]) -> Score:
    found = [call for call in made if matches(call.name, options)]
    if found:
        reason = _some([f"{call.name} was called at {call.place}" for call in found])
        return verdict(False, reason, found[0].name)
    return verdict(True, f"no call to {', '.join(listed(options))}")


def tool_errors(options: Any, made: list[ToolCall]) -> Score:
    options = spelt_out(options, "max")
    ignored, allowed = options.get("ignore", []), options.get("max", 0)
    failed = [call for call in made if call.error is not None and not matches(call.name, ignored)]
    counted = f"{len(failed)} of {len(made)} tool calls failed, with {allowed} allowed"
    if len(failed) <= allowed:
        return verdict(True, counted)
    errors = _some([f"{call.name} at {call.place}, {quote(call.error)}" for call in failed])
    return verdict(False, f"{counted}: {errors}", failed[0].name)


def loops(options: Any, made: list[ToolCall]) -> Score:
    """The result counts, so that polling something that makes progress is no loop."""
    options = spelt_out(options, "max_repeats")
    allowed = options.get("max_repeats", 3)
    made = [call for call in made if not matches(call.name, options.get("ignore", []))]
    repeats: Counter[tuple[object, ...]] = Counter()
    for call in made:
        if call.arguments is not None:
            key = (
                call.name,
                jsontext.dumps(call.arguments, sort_keys=True),
                call.result,
                call.error,
            )
            repeats[key] += 1
            if repeats[key] > allowed:
                reason = (
                    f"{one_line(str(call), 160)} gave the same result {repeats[key]} times by "
                    f"{call.place}, with {allowed} allowed"
                )
                return verdict(False, reason, call.name)
    by_name = Counter(call.name for call in made)
    if any(call.arguments is None and by_name[call.name] > allowed for call in made):
        return Missing("the trace lacks the tools' arguments; turn on content capture")
    return verdict(True, f"no call was repeated more than {allowed} times")


def passes_on_absence(name: str, options: Any) -> bool:
    """Whether one more call could turn the evaluator's pass into a failure."""
    if name == "tool_calls":
        return spelt_out(options, "calls").get("match") in ("strict", "any_order", "subset")
    return name in CHECKS


CHECKS: dict[str, Callable[[Any, list[ToolCall]], Score]] = {
    check.__name__: check for check in (tool_calls, forbidden_tools, tool_errors, loops)
}
