"""Why an agent's spans are not where the user looks for them."""

import re

from sqlalchemy import Connection, or_, select

from evalkit.collector.ingest.refusals import NO_AGENT
from evalkit.collector.queries.listed import SAME_SESSION, SESSION, Listed
from evalkit.collector.queries.mappings import rereading
from evalkit.collector.queries.runs import run_summary
from evalkit.domain import run_marks
from evalkit.domain.defaults import DELETED_TRACE
from evalkit.domain.names import stored_id
from evalkit.domain.times import to_iso
from evalkit.rpc.v1 import traces_pb2 as pb
from evalkit.services import access
from evalkit.services.agents import ATIF
from evalkit.services.callers import Caller
from evalkit.storage.database import Record
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.claims import session_claims
from evalkit.storage.tables.sessions import refusals, sessions, traces

_LATEST = 10
_OTHER_AGENTS = 3

_MENDS = {
    "bad token": "Send `authorization: Bearer <token>`, with a token from `evalkit tokens create "
    "--agent {ref}`. A login token expires.",
    "not allowed": "Export with a token from `evalkit tokens create --agent {ref}`, to an agent "
    "that is not archived.",
    "unknown agent": "With a login token, send the header `x-evalkit-agent: {ref}`.",
    "undecodable": "Check OTEL_EXPORTER_OTLP_PROTOCOL and the compression. With a login token, "
    "also send the header `x-evalkit-agent: {ref}`.",
    "too large": "Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE.",
    "unavailable": "The server was busy or lost its database. Exporters retry for about 10 s, and "
    "then drop the spans.",
    "invalid ids": "Check the sender's id generator. In OTLP/JSON ids are hex, not base64.",
    DELETED_TRACE: "Nothing, unless you mean to import a deleted run again: then wait for a day, "
    "or import it for another agent.",
    "logs outside a span": "Nothing, unless they hold messages: then emit them while the model "
    "call's span is current.",
}
_SENDING = (
    "Point OTEL_EXPORTER_OTLP_ENDPOINT at this server (its gRPC port for a gRPC exporter), with "
    "`authorization=Bearer%20<token>` in OTEL_EXPORTER_OTLP_HEADERS. `evalkit tokens create "
    "--agent {ref}` makes a token. Exporters hold spans for 5 s, so a short script must call its "
    "tracer provider's shutdown()."
)


def trace_id_in(text: str) -> bytes | None:
    return bytes.fromhex(text) if re.fullmatch("[0-9a-fA-F]{32}", text) else None


def check_arrivals(
    connection: Connection, caller: Caller, agent: Record
) -> pb.CheckArrivalsResponse:
    ref = access.ref_of(agent)
    latest = _latest_sessions(connection, agent.id)
    gaps = agent_gaps(connection, agent)
    if not latest:
        cause = f"No span has arrived for {ref}."
        gaps.append(pb.Gap(code="nothing_arrived", cause=cause, mend=_SENDING.format(ref=ref)))
        gaps += _busy_since_created(connection, caller, agent)
    return pb.CheckArrivalsResponse(
        agent=ref,
        sessions=map(run_summary, latest),
        refusals=refusals_of(connection, agent, anyones=True),
        gaps=gaps,
    )


def _latest_sessions(connection: Connection, agent_id: int) -> list[Listed]:
    """Each by itself, dry runs included."""
    query = (
        select(*SESSION, *session_claims.c["run_id", "experiment_id"])
        .outerjoin_from(sessions, session_claims, SAME_SESSION)
        .where(sessions.c.agent_id == agent_id)
        .order_by(sessions.c.started_at.desc())
    )
    latest = []
    for *columns, claimant, experiment_id in connection.execute(query.limit(_LATEST)):
        latest.append(session := Listed(*columns))
        if claimant is not None:
            session.source = run_marks.EVAL if experiment_id else run_marks.DRY_RUN
            session.experiment_id = experiment_id
    return latest


def agent_gaps(connection: Connection, agent: Record) -> list[pb.Gap]:
    ref, gaps = access.ref_of(agent), []
    if agent.trajectory_source == ATIF:
        cause = f"Experiments take the trajectory that {ref} returns, and not its spans."
        mend = f"To score the spans, run `evalkit agents edit {ref} --trajectory-source otel`."
        gaps.append(pb.Gap(code="spans_not_scored", cause=cause, mend=mend))
    if not rereading(connection, agent.id, agent.mapping_version).finished:
        cause = "Stored traces are being read again, so lists and totals may lag behind."
        mend = f"Wait; `evalkit traces mapping list {ref}` shows the progress."
        gaps.append(pb.Gap(code="rereading", cause=cause, mend=mend))
    return gaps


def refusals_of(connection: Connection, agent: Record, anyones: bool) -> list[pb.Refusal]:
    """`anyones` adds the exports that had no valid token or agent."""
    query = select(refusals).where(
        refusals.c.agent_id.in_([agent.id, NO_AGENT] if anyones else [agent.id])
    )
    return [
        pb.Refusal(
            cause=row.cause,
            count=row._mapping["count"],
            last_at=row.last_at,
            this_agent=row.agent_id == agent.id,
            message=row.message if row.agent_id == agent.id else "",
            mend=_MENDS.get(row.cause, "See the server's log.").format(ref=access.ref_of(agent)),
        )
        for row in connection.execute(query.order_by(refusals.c.last_at.desc()))
    ]


def why_absent(connection: Connection, caller: Caller, agent: Record, name: str) -> list[pb.Gap]:
    """For a session or trace that `agent` does not have."""
    ref = access.ref_of(agent)
    keys = [traces.c.session_id == stored_id(name)]
    if trace_id := trace_id_in(name):
        keys.append(traces.c.trace_id == trace_id)
    holds = or_(
        *(
            select(traces.c.agent_id).where(traces.c.agent_id == agents.c.id, k).exists()
            for k in keys
        )
    )
    query = access.AGENTS.where(access.readable_by(caller), holds).order_by(agents.c.id)
    if others := connection.execute(query.limit(_OTHER_AGENTS)).all():
        return [_wrong_agent(f'"{name}" arrived under {access.ref_of(o)}.', ref) for o in others]
    cause = f'No session or trace "{name}" has arrived for {ref}.'
    mend = (
        "The span that names a session usually ends last, and exporters hold spans for 5 s. "
        "Until it comes, or if the mapping does not read its attribute, the session is named by "
        f"its trace id. `evalkit traces check {ref}` lists the latest."
    )
    return [pb.Gap(code="not_arrived", cause=cause, mend=mend)]


def _busy_since_created(connection: Connection, caller: Caller, agent: Record) -> list[pb.Gap]:
    latest = (
        select(sessions.c.started_at)
        .where(sessions.c.agent_id == agents.c.id)
        .order_by(sessions.c.started_at.desc())
        .limit(1)
        .scalar_subquery()
    )
    query = access.AGENTS.add_columns(latest.label("latest")).where(
        access.readable_by(caller), latest >= agent.created_at
    )
    return [
        _wrong_agent(
            f"{access.ref_of(other)} has a session from {to_iso(other.latest)[:19]}Z, "
            "so your spans may be going there.",
            access.ref_of(agent),
        )
        for other in connection.execute(query.order_by(latest.desc()).limit(_OTHER_AGENTS))
    ]


def _wrong_agent(cause: str, ref: str) -> pb.Gap:
    mend = (
        f"An agent token exports to its own agent. Use one from `evalkit tokens create --agent "
        f"{ref}`, or a login token with the header `x-evalkit-agent: {ref}`."
    )
    return pb.Gap(code="wrong_agent", cause=cause, mend=mend)
