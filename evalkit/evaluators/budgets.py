"""Limits on what a run may spend. Each is a score of its own, since each needs other evidence."""

from evalkit.domain.jsontext import Json
from evalkit.domain.scores import Missing, Score, Skipped, verdict
from evalkit.domain.trajectories import step_metrics, totals

_UNITS = {
    "steps": "{:,.0f} steps",
    "tokens": "{:,.0f} tokens",
    "cost": "${:.6g}",
    "seconds": "{:.6g} s",
}
_FIELDS = {"tokens": ("prompt_tokens", "completion_tokens"), "cost": ("cost_usd",)}
_UNKNOWN = {
    "tokens": "not every model call has a token count",
    "cost": "not every model call has a known price",
}


def _within(kind: str, spent: float, limit: float, prefix: str = "") -> Score:
    show = _UNITS[kind].format
    # Rounded, since a sum of prices in floats can land a hair above a limit that it equals.
    return verdict(
        round(spent, 12) <= limit, f"{prefix}{show(spent)}, against a budget of {show(limit)}"
    )


def time_budget(limit: float, seconds: float | None, doubtful: float) -> Score:
    if seconds is None:
        return Skipped("the run's duration is unknown")
    if doubtful and seconds > limit:
        if (least := seconds - doubtful) > limit:
            return _within("seconds", least, limit, "at least ")
        return Missing(
            f"it took between {least:.3g} and {seconds:.3g} s, against a budget of {limit:g} s: "
            "other runs blocked its event loop, or nothing was watching when it ended"
        )
    return _within("seconds", seconds, limit)


def trajectory_budget(kind: str, limit: float, trajectory: Json) -> Score:
    total = totals(trajectory)
    if kind == "steps":
        return _within(kind, total.steps, limit)
    parts = [getattr(total, field) for field in _FIELDS[kind]]
    if None not in parts:
        return _within(kind, sum(parts), limit)
    known = sum(
        sum(each.get(field) or 0 for each in step_metrics(trajectory)) if part is None else part
        for field, part in zip(_FIELDS[kind], parts, strict=True)
    )
    return _within(kind, known, limit, "at least ") if known > limit else Skipped(_UNKNOWN[kind])
