"""An agent's usage as bars, one for each day in UTC."""

import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from evalkit.domain import times
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.terminal import counted
from evalkit.gateway.web import formats
from evalkit.gateway.web.visit import Visit

_MOST_DAYS = 180


class Bar(NamedTuple):
    day: date
    height: float
    """From 0 to 1."""
    text: str


class Chart(NamedTuple):
    title: str
    total: str
    peak: str
    bars: list[Bar]
    tone: str


class Usage:
    def __init__(self, days: list[date], reply: Json) -> None:
        self.days, self.totals = days, reply["totals"]
        self._rows = {row["key"]: row for row in reply["rows"]}

    def chart(
        self,
        title: str,
        figure: Callable[[Json], float | None],
        show: Callable[..., str],
        tone: str = "info",
    ) -> Chart:
        values = [figure(row) if (row := self._rows.get(str(day))) else None for day in self.days]
        peak = max((value for value in values if value is not None), default=None)
        top = 1 if show is formats.percent else peak or 1
        bars = [
            Bar(day, value / top if value else 0, show(value))
            for day, value in zip(self.days, values, strict=True)
        ]
        return Chart(title, show(figure(self.totals)), show(peak), bars, tone)

    def volume(self) -> Chart:
        return self.chart("Runs", lambda row: row["runs"], formats.number)

    def charts(self) -> list[Chart]:
        unpriced = self.totals["unpriced_runs"]
        cost = f"Cost, without {counted(unpriced, 'unpriced run')}" if unpriced else "Cost"
        uncounted = self.totals["calls_without_tokens"]
        tokens = (
            f"Tokens, without {counted(uncounted, 'uncounted call')}" if uncounted else "Tokens"
        )
        return [
            self.volume(),
            self.chart("Errors", lambda row: row["errors"], formats.number, "bad"),
            self.chart("Scored runs that passed", _pass_rate, formats.percent, "good"),
            self.chart(tokens, _tokens, formats.compact),
            self.chart(cost, lambda row: row["cost_usd"], formats.dollars),
            self.chart("Latency, 95th percentile", lambda r: r["p95_seconds"], formats.duration),
            *map(self._online, self.totals["online_scores"]),
        ]

    def _online(self, wanted: Json) -> Chart:
        names = wanted["rule"], wanted["evaluator"]

        def rate(row: Json) -> float | None:
            same = (s for s in row["online_scores"] if (s["rule"], s["evaluator"]) == names)
            return next(map(_pass_rate, same), None)

        return self.chart("Online, {}: {} passed".format(*names), rate, formats.percent, "good")


async def read_usage(visit: Visit, agent: str, default_days: int) -> Usage:
    """Over the days that the query's `since` and `until` cover."""
    window = visit.given("since", "until")
    try:
        ends = {name: times.from_typed(text, time.time_ns()) for name, text in window.items()}
    except ValueError:
        raise Invalid("since and until are dates such as 2027-01-31, or ages such as 7d") from None
    last = (times.to_datetime(ends["until"] - 1) if "until" in ends else datetime.now(UTC)).date()
    count = default_days
    if "since" in ends:
        count = min(max((last - times.to_datetime(ends["since"]).date()).days + 1, 1), _MOST_DAYS)
    days = [last - timedelta(back) for back in reversed(range(count))]
    since = max(ends.get("since", 0), times.from_iso(str(days[0])))
    window["since"] = times.to_iso(since)
    return Usage(days, await visit.call("GetUsage", agent=agent, **window, **visit.given("source")))


def _pass_rate(row: Json) -> float | None:
    scored = (row["passed"] or 0) + (row["failed"] or 0)
    return (row["passed"] or 0) / scored if scored else None


def _tokens(row: Json) -> float | None:
    known = [row[key] for key in ("prompt_tokens", "completion_tokens") if row[key] is not None]
    return sum(known) if known else None
