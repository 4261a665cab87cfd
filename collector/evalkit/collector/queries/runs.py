"""The list of an agent's runs."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, case, func, select

from evalkit.collector.sessions.summary import decode_breakdown
from evalkit.domain import run_marks
from evalkit.domain.errors import Invalid
from evalkit.domain.names import check_choice
from evalkit.domain.times import SECOND
from evalkit.rpc.v1 import sessions_pb2 as pb
from evalkit.storage.database import Record
from evalkit.storage.tables.claims import session_claims
from evalkit.storage.tables.sessions import sessions

DEFAULT_LIMIT, MAX_LIMIT = 50, 1000
_MAX_WORDS = 20

_claim = session_claims.c
CLAIMED_SESSIONS = sessions.outerjoin(
    session_claims,
    (_claim.agent_id == sessions.c.agent_id) & (_claim.session_id == sessions.c.session_id),
)
SOURCE = case(
    (_claim.experiment_id.is_not(None), run_marks.EVAL),
    (_claim.run_id.is_not(None), run_marks.DRY_RUN),
    else_=sessions.c.source,
)
RUNS = select(sessions, SOURCE.label("run_source"), _claim.experiment_id).select_from(
    CLAIMED_SESSIONS
)


def selection(agent_id: int, request: Any) -> list[ColumnElement[bool]]:
    """Conditions on `CLAIMED_SESSIONS` for a request's source, since and until."""
    conditions = [sessions.c.agent_id == agent_id, SOURCE != run_marks.DRY_RUN]
    if request.source:
        check_choice(request.source, (run_marks.APP, run_marks.EVAL), "source")
        conditions[1] = request.source == SOURCE
    if request.HasField("since"):
        conditions.append(sessions.c.started_at >= request.since)
    if request.HasField("until"):
        conditions.append(sessions.c.started_at < request.until)
    return conditions


def list_runs(
    connection: Connection, agent_id: int, request: pb.ListRunsRequest
) -> pb.ListRunsResponse:
    limit = request.limit if request.HasField("limit") else DEFAULT_LIMIT
    if not 1 <= limit <= MAX_LIMIT:
        raise Invalid(f"limit must be from 1 to {MAX_LIMIT:,}; use offset for more")
    if len(words := request.q.split()) > _MAX_WORDS:
        raise Invalid(f"a search may have {_MAX_WORDS} words at most")
    text = func.lower(sessions.c.question + " " + sessions.c.answer)
    query = (
        RUNS.where(*selection(agent_id, request))
        .where(*(text.contains(word.lower(), autoescape=True) for word in words))
        .order_by(sessions.c.started_at.desc(), sessions.c.session_id.desc())
    )
    rows = connection.execute(query.limit(limit + 1).offset(request.offset)).all()
    return pb.ListRunsResponse(
        runs=map(run_summary, rows[:limit]),
        next_offset=request.offset + limit if len(rows) > limit else None,
    )


def run_summary(row: Record) -> pb.RunSummary:
    """From a row of `RUNS`."""
    return pb.RunSummary(
        run_id=row.session_id,
        source=row.run_source,
        started_at=row.started_at,
        duration_seconds=(row.ended_at - row.started_at) / SECOND,
        status="error" if row.failed else "ok",
        user=row.user,
        question=row.question,
        answer=row.answer,
        spans=row.spans,
        llm_calls=row.llm_calls,
        tool_calls=row.tool_calls,
        tool_errors=row.tool_errors,
        prompt_tokens=row.prompt_tokens,
        completion_tokens=row.completion_tokens,
        cached_tokens=row.cached_tokens,
        cost_usd=row.cost_usd,
        models=sorted(filter(None, decode_breakdown(row.breakdown).models)),
        experiment_id=row.experiment_id,
    )
