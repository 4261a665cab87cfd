"""An agent's runs, tokens and cost, added up."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    case,
    cast,
    func,
    literal_column,
    select,
)

from evalkit.collector.queries.runs import CLAIMED_SESSIONS, selection
from evalkit.collector.sessions.summary import Breakdown, Tally, decode_breakdown
from evalkit.domain.names import check_choice
from evalkit.domain.times import DAY, to_iso
from evalkit.rpc.v1 import sessions_pb2 as pb
from evalkit.storage.tables.sessions import sessions

_COUNTS = ("spans", "llm_calls", "tool_calls", "tool_errors")
_TOKENS = ("prompt_tokens", "completion_tokens", "cached_tokens")
_UNPRICED = case((sessions.c.cost_usd.is_(None) & (sessions.c.llm_calls > 0), 1), else_=0)
_SUMS = {
    "runs": func.count(),
    **{name: cast(func.sum(sessions.c[name]), BigInteger) for name in _COUNTS + _TOKENS},
    "cost_usd": func.sum(sessions.c.cost_usd),
    "unpriced_runs": func.sum(_UNPRICED),
}
_DAY: ColumnElement[Any] = sessions.c.started_at.op("/")(literal_column(str(DAY)))


def get_usage(
    connection: Connection, agent_id: int, request: pb.GetUsageRequest
) -> pb.GetUsageResponse:
    by = check_choice(request.by or "day", ("day", "user", "tool", "model"), "grouping")
    conditions = selection(agent_id, request)
    key = sessions.c.user if by == "user" else _DAY
    query = select(key, *_SUMS.values()).select_from(CLAIMED_SESSIONS).where(*conditions)
    groups = {
        row[0]: dict(zip(_SUMS, row[1:], strict=True))
        for row in connection.execute(query.group_by(key))
    }
    totals = {name: _total(group[name] for group in groups.values()) for name in _SUMS}
    totals |= {name: totals[name] or 0 for name in (*_COUNTS, "unpriced_runs")}
    if by == "day":
        rows = [_usage(to_iso(day * DAY)[:10], groups[day]) for day in sorted(groups)]
    else:
        if by == "user":
            rows = [_usage(user, sums) for user, sums in groups.items()]
        else:
            stored = select(sessions.c.breakdown).select_from(CLAIMED_SESSIONS).where(*conditions)
            breakdowns = map(decode_breakdown, connection.scalars(stored))
            rows = _by_tool(breakdowns) if by == "tool" else _by_model(breakdowns)
        rows.sort(key=lambda row: (-row.runs, row.key))
    return pb.GetUsageResponse(rows=rows, totals=_usage(None, totals))


def _total(values: Iterable[Any]) -> Any:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _usage(key: str | None, sums: dict[str, Any]) -> pb.Usage:
    cost = sums["cost_usd"]
    return pb.Usage(key=key, **sums | {"cost_usd": None if cost is None else round(cost, 10)})


def _by_tool(breakdowns: Iterable[Breakdown]) -> list[pb.Usage]:
    sums: dict[str, list[int]] = {}
    for breakdown in breakdowns:
        for name, (calls, errors) in breakdown.tools.items():
            runs, all_calls, all_errors = sums.get(name, (0, 0, 0))
            sums[name] = [runs + 1, all_calls + calls, all_errors + errors]
    return [
        pb.Usage(key=name, runs=runs, tool_calls=calls, tool_errors=errors)
        for name, (runs, calls, errors) in sums.items()
    ]


def _by_model(breakdowns: Iterable[Breakdown]) -> list[pb.Usage]:
    tallies: dict[str, Tally] = {}
    runs: Counter[str] = Counter()
    unpriced: Counter[str] = Counter()
    for breakdown in breakdowns:
        for name, tally in breakdown.models.items():
            if tally.cost_usd is None:
                tally.known_cost = None
                unpriced[name] += 1
            tallies.setdefault(name, Tally()).add(tally)
            runs[name] += 1
    return [
        _usage(
            name or None,
            {"runs": runs[name], "llm_calls": tally.calls, "unpriced_runs": unpriced[name]}
            | {field: getattr(tally, field) for field in _TOKENS}
            | {"cost_usd": tally.known_cost},
        )
        for name, tally in tallies.items()
    ]
