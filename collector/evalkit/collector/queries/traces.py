"""Checks and exports an agent's spans."""

from collections.abc import Collection

from evalkit.collector import inbox
from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.chunks import Contents, unpack
from evalkit.collector.mapping.engine import Mapping, compile_mapping
from evalkit.collector.queries import arrivals, gaps
from evalkit.collector.queries.arrivals import trace_id_in
from evalkit.collector.queries.export import export_page
from evalkit.collector.queries.mappings import checked
from evalkit.collector.queries.remembered import fingerprint, remembered
from evalkit.collector.queries.span_views import span_contents, span_readings
from evalkit.collector.sessions.outline import Outline
from evalkit.collector.store import Store
from evalkit.collector.trajectory.builder import build_trajectory
from evalkit.collector.trajectory.session import ReadTrace, Session
from evalkit.domain import jsontext
from evalkit.domain.errors import NotFound
from evalkit.domain.names import stored_id
from evalkit.rpc.v1 import traces_pb2 as pb
from evalkit.services import access
from evalkit.services.callers import Caller
from evalkit.services.prices import Prices
from evalkit.storage.database import Database


class TraceService:
    def __init__(self, database: Database, mappings: AgentMappings) -> None:
        self._database = database
        self._mappings = mappings

    def check_arrivals(
        self, request: pb.CheckArrivalsRequest, caller: Caller
    ) -> pb.CheckArrivalsResponse:
        with inbox.snapshot(self._database, caller, request.agent) as (connection, agent):
            return arrivals.check_arrivals(connection, caller, agent)

    def check_session(self, request: pb.CheckSessionRequest, caller: Caller) -> pb.SessionCheck:
        return self._check(caller, request.agent, request.session_id, None)

    def preview_mapping(self, request: pb.PreviewMappingRequest, caller: Caller) -> pb.SessionCheck:
        return self._check(caller, request.agent, request.session_id, request.mapping)

    def get_span(self, request: pb.GetSpanRequest, caller: Caller) -> pb.GetSpanResponse:
        with inbox.snapshot(self._database, caller, request.agent) as (connection, agent):
            store = Store(self._database, connection, agent.id)
            found = list(store.contents([trace_id_in(request.trace_id) or b""]))
        for span in found[0].spans if found else ():
            if span.otlp.span_id.hex() == request.span_id.lower():
                return span_contents(span)
        raise NotFound(f'there is no span "{request.span_id}" in trace "{request.trace_id}"')

    def export_traces(
        self, request: pb.ExportTracesRequest, caller: Caller
    ) -> pb.ExportTracesResponse:
        with inbox.snapshot(self._database, caller, request.agent) as (connection, agent):
            store = Store(self._database, connection, agent.id)
            names = _sessions_meant(store, request.session_id) if request.session_id else []
            if request.session_id and not names:
                raise NotFound(
                    f'there is no session or trace "{request.session_id}"; '
                    f"see `evalkit traces check {access.ref_of(agent)}`"
                )
            return export_page(connection, store, request, names)

    def _check(
        self, caller: Caller, ref: str, asked: str, proposed: bytes | None
    ) -> pb.SessionCheck:
        with inbox.snapshot(self._database, caller, ref) as (connection, agent):
            active = self._mappings.get(connection, agent.id, agent.mapping_version)
            mapping = active if proposed is None else compile_mapping(checked(proposed))
            store = Store(self._database, connection, agent.id)
            names = _sessions_meant(store, asked)
            check = pb.SessionCheck(
                agent=access.ref_of(agent),
                mapping_version=agent.mapping_version if proposed is None else None,
                gaps=arrivals.agent_gaps(connection, agent),
                refusals=arrivals.refusals_of(connection, agent, anyones=not names),
            )
            if not names:
                check.gaps.extend(arrivals.why_absent(connection, caller, agent, asked))
                check.gaps.extend(gaps.stray_logs(store.contents([trace_id_in(asked) or b""])))
                return check
            shares = store.shares_of_sessions(names[:1])
            packed = store.packed({share.trace_id for share in shares})
            prices = Prices.load(connection)
        bare = frozenset(share.trace_id for share in shares if share.bare)

        def read() -> pb.SessionCheck:
            contents = [unpack(*trace) for trace in packed.items()]
            session, moved = _read(contents, names[0], bare, active, mapping)
            found = pb.SessionCheck(agent=check.agent, session_id=names[0], moves_to=moved)
            _describe(found, session, agent.name, prices)
            found.gaps.extend(gaps.stray_logs(contents))
            return found

        key = (fingerprint(packed.values()), bare, names[0], check.agent, active, mapping, prices)
        check.MergeFrom(remembered.read(key, pb.SessionCheck, read))
        if others := ", ".join(f'"{name}"' for name in names[1:10]):
            cause = f"This trace also holds spans of other sessions: {others}."
            check.gaps.add(code="other_sessions", cause=cause, mend="Check each by its own id.")
        return check


def _sessions_meant(store: Store, asked: str) -> list[str]:
    """The session of that id, or else the sessions of the trace of that id."""
    if store.shares_of_sessions([name := stored_id(asked)]):
        return [name]
    return sorted(share.session_id for share in store.shares_of_traces([trace_id_in(asked) or b""]))


def _read(
    contents: list[Contents], name: str, bare: Collection[bytes], active: Mapping, mapping: Mapping
) -> tuple[Session, list[str]]:
    """A stored session under `mapping`, and the sessions that its spans move to, if any do."""
    traces = [ReadTrace(trace, active) for trace in contents]
    # While history is being read again, the stored name may no longer be any span's.
    held = {(t.id, f.id) for t in traces for f in t.sessions.get(name) or t.spans}
    if mapping is not active:
        traces = [ReadTrace(trace, mapping) for trace in contents]
    found = {
        its_name
        for trace in traces
        for its_name, spans in trace.sessions.items()
        if any((trace.id, facts.id) in held for facts in spans)
        and not (trace.id in bare and its_name == trace.id.hex() != name)
    }
    names = sorted(found) or [name]
    return Session.among(traces, names, bare, mapping), [] if names == [name] else names


def _describe(check: pb.SessionCheck, session: Session, agent_name: str, prices: Prices) -> None:
    if trajectory := build_trajectory(session, agent_name, prices):
        check.trajectory = jsontext.dumps(trajectory)
    outline = Outline(turn.facts for turn in session.turns)
    check.spans.extend(span_readings(session, outline))
    if not any(facts.imported for facts in session.turn_of):
        check.gaps.extend(gaps.session_gaps(session, outline, trajectory, prices, check.agent))
    elif not all(facts.imported for facts in session.turn_of):
        check.gaps.add(
            code="imported_over_spans",
            cause="An imported ATIF trajectory has this session's id, and is used in place of "
            "the spans.",
            mend="To have both as runs, import ATIF files into another agent.",
        )
