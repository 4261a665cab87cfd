"""The `tool_calls` evaluator: the calls that a case expects, against those that the agent made."""

from typing import Any, NamedTuple

from evalkit.domain.jsontext import Json
from evalkit.domain.scores import Missing, Score, Scored, verdict
from evalkit.domain.terminal import one_line
from evalkit.domain.trajectories import ToolCall, call_text
from evalkit.evaluators.definitions import listed, spelt_out
from evalkit.evaluators.values import difference, pair_up

_DIFF_LINES = 30


class _Expected(NamedTuple):
    name: str
    arguments: Json | None
    """None when any will do."""
    exact: bool

    def mismatch(self, arguments: Json) -> str:
        if self.arguments is None:
            return ""
        return difference(self.arguments, arguments, exact=self.exact)

    def fits(self, call: ToolCall, hopeful: bool) -> bool:
        """`hopeful` lets arguments that were not captured stand for any."""
        if call.name != self.name:
            return False
        if call.arguments is None:
            return hopeful or self.arguments is None
        return not self.mismatch(call.arguments)

    def __str__(self) -> str:
        return self.name if self.arguments is None else call_text(self.name, self.arguments)


class _Match(NamedTuple):
    pairs: dict[int, int]
    """From the index of an expected call to that of a call made."""
    missing: list[int]
    unexpected: list[int]


def tool_calls(options: Any, made: list[ToolCall]) -> Score:
    options = spelt_out(options, "calls")
    mode = options.get("match", "in_order")
    arguments = options.get("arguments", "subset")
    expected = [_expected(call, arguments) for call in listed(options["calls"])]
    match = _match(mode, expected, made, hopeful=False)
    if not (match.missing or match.unexpected):
        names = one_line(", ".join(call.name for call in made), 200) or "none"
        return verdict(True, f"the calls match ({mode}): {names}")
    if any(call.arguments is None for call in made):
        match = _match(mode, expected, made, hopeful=True)
        if not (match.missing or match.unexpected):
            return Missing("the trace lacks the tools' arguments; turn on content capture")
    faults = max(len(match.missing), len(match.unexpected))
    summary, cause = _first_fault(expected, made, match)
    reason = "\n".join([f"{summary} ({mode})", *_diff(expected, made, match)])
    return Scored(len(match.pairs) / (len(match.pairs) + faults), False, reason, cause)


def _expected(call: Any, mode: str) -> _Expected:
    call = spelt_out(call, "name")
    mode = call.get("arguments_match", mode)
    arguments = None if mode == "ignore" else call.get("arguments")
    # An empty subset fits anything, even arguments that were not captured.
    return _Expected(
        call["name"], arguments if arguments or mode == "exact" else None, mode == "exact"
    )


def _match(mode: str, expected: list[_Expected], made: list[ToolCall], *, hopeful: bool) -> _Match:
    fits = [[i for i, call in enumerate(made) if each.fits(call, hopeful)] for each in expected]
    pairs = _in_sequence(fits) if mode in ("strict", "in_order") else pair_up(fits)
    paired = set(pairs.values())
    missing = [i for i in range(len(expected)) if i not in pairs]
    unexpected = [i for i in range(len(made)) if i not in paired]
    return _Match(
        pairs,
        [] if mode == "subset" else missing,
        [] if mode in ("in_order", "superset") else unexpected,
    )


def _in_sequence(fits: list[list[int]]) -> dict[int, int]:
    """The longest matching that keeps both orders, ending as early as it can."""
    # For each length, the pairs of the matching of that length whose last call comes first.
    best: list[tuple[tuple[int, int], ...]] = [()]
    for index, calls in enumerate(fits):
        for length in reversed(range(len(best))):
            after = best[length][-1][1] if length else -1
            call = next((call for call in calls if call > after), None)
            if call is not None and (length + 1 == len(best) or call < best[length + 1][-1][1]):
                best[length + 1 : length + 2] = [(*best[length], (index, call))]
    return dict(best[-1])


def _first_fault(expected: list[_Expected], made: list[ToolCall], match: _Match) -> tuple[str, str]:
    """What went wrong first, and with which tool."""
    if match.missing:
        wanted = expected[match.missing[0]]
        return _why_missing(wanted, made, set(match.pairs.values())), wanted.name
    call = made[match.unexpected[0]]
    return f"{call.name} was not expected at {call.place}", call.name


def _why_missing(wanted: _Expected, made: list[ToolCall], paired: set[int]) -> str:
    spare = [call for i, call in enumerate(made) if call.name == wanted.name and i not in paired]
    for call in spare:
        if wanted.fits(call, hopeful=True):
            return f"{call.name} was called out of order, at {call.place}"
    if spare:
        differs = wanted.mismatch(spare[0].arguments or {})
        return f"{wanted.name} was called with other arguments at {spare[0].place}: {differs}"
    if any(call.name == wanted.name for call in made):
        return f"{wanted.name} was called fewer times than expected"
    return f"{wanted.name} was never called"


def _diff(expected: list[_Expected], made: list[ToolCall], match: _Match) -> list[str]:
    """`=` is as expected, `-` missing and `+` not allowed; an unmarked call is allowed."""
    marks = dict.fromkeys(match.pairs.values(), "=") | dict.fromkeys(match.unexpected, "+")
    rows = [(i, 1, marks.get(i, " "), f"{call.place}: {call}") for i, call in enumerate(made)]
    position = 0
    for index, wanted in enumerate(expected):
        if index in match.pairs:
            position = match.pairs[index] + 1
        elif index in match.missing:
            rows.append((position, 0, "-", f"missing: {wanted}"))
    # The faults come first in the queue for a line, so that a long run cannot hide them.
    shown = sorted(rows, key=lambda row: "-+= ".index(row[2]))[:_DIFF_LINES]
    shown.sort(key=lambda row: row[:2])
    lines = [f"{mark} {one_line(text, 160)}" for _, _, mark, text in shown]
    return lines + ([f"  and {len(rows) - len(shown)} more"] if len(rows) > len(shown) else [])
