"""Runs, trajectories and usage. It is hosted beside the gateway, where ingest cannot stall it."""

from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.queries import runs, usage
from evalkit.collector.queries.reading import SessionLoader
from evalkit.collector.sessions.digest import stored_id
from evalkit.collector.store import Store
from evalkit.collector.trajectory.builder import build_trajectory
from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid, NotFound
from evalkit.rpc.v1 import sessions_pb2 as pb
from evalkit.services import access
from evalkit.services.callers import Caller
from evalkit.services.prices import Prices
from evalkit.storage.database import Database

MAX_RUNS_READ = 500


class SessionService:
    def __init__(self, database: Database, mappings: AgentMappings) -> None:
        self._database = database
        self._mappings = mappings

    def list_runs(self, request: pb.ListRunsRequest, caller: Caller) -> pb.ListRunsResponse:
        with self._database.read() as connection:
            agent = access.find_agent(connection, caller, request.agent)
            return runs.list_runs(connection, agent.id, request)

    def get_usage(self, request: pb.GetUsageRequest, caller: Caller) -> pb.GetUsageResponse:
        with self._database.snapshot() as connection:
            agent = access.find_agent(connection, caller, request.agent)
            return usage.get_usage(connection, agent.id, request)

    def get_trajectory(
        self, request: pb.GetTrajectoryRequest, caller: Caller
    ) -> pb.GetTrajectoryResponse:
        one = pb.ReadSessionsRequest(agent=request.agent, runs=[{"session_ids": [request.run_id]}])
        reading = self.read_sessions(one, caller).runs[0]
        if not reading.trajectory:
            problem = "has no step yet" if reading.spans else "has not arrived"
            raise NotFound(
                f'run "{request.run_id}" {problem}; see `evalkit traces check {request.agent}`'
            )
        return pb.GetTrajectoryResponse(trajectory=reading.trajectory)

    def read_sessions(
        self, request: pb.ReadSessionsRequest, caller: Caller
    ) -> pb.ReadSessionsResponse:
        groups = [list(map(stored_id, run.session_ids)) for run in request.runs]
        if len(groups) > MAX_RUNS_READ or not all(groups):
            raise Invalid(f"name up to {MAX_RUNS_READ} runs, each by at least one session id")
        names = [name for group in groups for name in group]
        with self._database.snapshot() as connection:
            agent = access.find_agent(connection, caller, request.agent)
            store = Store(self._database, connection, agent.id)
            loader = SessionLoader(store, names)
            deferred = store.deferred(loader.trace_ids(names))
            readings = [
                pb.SessionReading(
                    spans=loader.span_count(group),
                    pending=not deferred.isdisjoint(loader.trace_ids(group)),
                )
                for group in groups
            ]
            if request.counts_only:
                return pb.ReadSessionsResponse(runs=readings, mapping_version=agent.mapping_version)
            mapping = self._mappings.get(connection, agent.id, agent.mapping_version)
            prices = Prices.load(connection)
            sessions = loader.load(groups, mapping)
        for reading, session in zip(readings, sessions, strict=True):
            reading.missing_evidence = session.missing_evidence()
            if session.turns and (trajectory := build_trajectory(session, agent.name, prices)):
                reading.trajectory = jsontext.dumps(trajectory)
        return pb.ReadSessionsResponse(runs=readings, mapping_version=agent.mapping_version)
