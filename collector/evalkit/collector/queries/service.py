"""Runs, trajectories and usage. It is hosted beside the gateway, where ingest cannot stall it."""

from collections.abc import Iterator
from contextlib import contextmanager

from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.queries import details, runs, usage
from evalkit.collector.queries.listed import Listed, RunReader
from evalkit.collector.queries.reading import SessionLoader
from evalkit.collector.store import Store
from evalkit.collector.trajectory.builder import build_trajectory
from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid, NotFound
from evalkit.domain.names import stored_id
from evalkit.rpc.v1 import sessions_pb2 as pb
from evalkit.services import access
from evalkit.services.callers import Caller
from evalkit.services.prices import Prices
from evalkit.storage.database import Database, Record

MAX_RUNS_READ = 500
_AT_ONCE = 25
_MAX_REPLY_BYTES = 16 << 20


class SessionService:
    def __init__(self, database: Database, mappings: AgentMappings) -> None:
        self._database = database
        self._mappings = mappings

    def list_runs(self, request: pb.ListRunsRequest, caller: Caller) -> pb.ListRunsResponse:
        with self._reading(caller, request.agent) as (_, reader):
            return runs.list_runs(reader, request)

    def get_usage(self, request: pb.GetUsageRequest, caller: Caller) -> pb.GetUsageResponse:
        with self._reading(caller, request.agent) as (_, reader):
            return usage.get_usage(reader, request)

    def show_run(self, request: pb.ShowRunRequest, caller: Caller) -> pb.AgentRun:
        with self._reading(caller, request.agent) as (agent, reader):
            if not (found := reader.find([request.run_id])):
                raise _absent(request, "has not arrived")
            return self._shown(reader, agent, list(found.values()), request.with_trajectory)[0]

    def show_runs(self, request: pb.ShowRunsRequest, caller: Caller) -> pb.ShowRunsResponse:
        if len(request.run_ids) > MAX_RUNS_READ:
            raise Invalid(f"name up to {MAX_RUNS_READ} runs")
        reply, size = pb.ShowRunsResponse(), 0
        with self._reading(caller, request.agent) as (agent, reader):
            listed = reader.find(request.run_ids)
            while reply.answered < len(request.run_ids) and size < _MAX_REPLY_BYTES:
                ids = request.run_ids[reply.answered : reply.answered + _AT_ONCE]
                some = [listed[id] for id in ids if id in listed]
                shown = self._shown(reader, agent, some, not request.without_trajectories)
                reply.runs.extend(shown)
                reply.answered += len(ids)
                size += sum(run.ByteSize() for run in shown)
        return reply

    def get_trajectory(
        self, request: pb.GetTrajectoryRequest, caller: Caller
    ) -> pb.GetTrajectoryResponse:
        with self._reading(caller, request.agent) as (agent, reader):
            trajectory, names = b"", [stored_id(request.run_id)]
            if run := reader.claimant(request.run_id):
                trajectory, names = details.kept_trajectory(reader, run), list(run.session_ids)
            if not trajectory:
                [reading] = self._read(reader, agent, [names])
                if not (trajectory := reading.trajectory):
                    problem = "has no step yet" if run or reading.spans else "has not arrived"
                    raise _absent(request, problem)
        return pb.GetTrajectoryResponse(trajectory=trajectory)

    def read_sessions(
        self, request: pb.ReadSessionsRequest, caller: Caller
    ) -> pb.ReadSessionsResponse:
        groups = [list(map(stored_id, run.session_ids)) for run in request.runs]
        if len(groups) > MAX_RUNS_READ or not all(groups):
            raise Invalid(f"name up to {MAX_RUNS_READ} runs, each by at least one session id")
        with self._reading(caller, request.agent) as (agent, reader):
            readings = self._read(reader, agent, groups, request.counts_only)
        return pb.ReadSessionsResponse(runs=readings, mapping_version=agent.mapping_version)

    @contextmanager
    def _reading(self, caller: Caller, ref: str) -> Iterator[tuple[Record, RunReader]]:
        with self._database.snapshot() as connection:
            agent = access.find_agent(connection, caller, ref)
            yield agent, RunReader(self._database, connection, agent.id)

    def _shown(
        self, reader: RunReader, agent: Record, listed: list[Listed], with_trajectories: bool
    ) -> list[pb.AgentRun]:
        shown = details.details(reader, listed)
        for run in shown:
            run.agent, run.mapping_version = access.ref_of(agent), agent.mapping_version
            if not with_trajectories:
                run.ClearField("trajectory")
        if with_trajectories and (lacking := [run for run in shown if not run.trajectory]):
            readings = self._read(reader, agent, [list(run.session_ids) for run in lacking])
            for run, reading in zip(lacking, readings, strict=True):
                run.trajectory = reading.trajectory
        return shown

    def _read(
        self, reader: RunReader, agent: Record, groups: list[list[str]], counts_only: bool = False
    ) -> list[pb.SessionReading]:
        names = [name for group in groups for name in group]
        store = Store(self._database, reader.connection, agent.id)
        loader = SessionLoader(store, names)
        deferred = store.deferred(loader.trace_ids(names))
        readings = [
            pb.SessionReading(
                spans=loader.span_count(group),
                pending=not deferred.isdisjoint(loader.trace_ids(group)),
            )
            for group in groups
        ]
        if counts_only:
            return readings
        mapping = self._mappings.get(reader.connection, agent.id, agent.mapping_version)
        prices = Prices.load(reader.connection)
        for reading, session in zip(readings, loader.load(groups, mapping), strict=True):
            reading.missing_evidence = session.missing_evidence()
            if session.turns and (trajectory := build_trajectory(session, agent.name, prices)):
                reading.trajectory = jsontext.dumps(trajectory)
        return readings


def _absent(request: pb.ShowRunRequest | pb.GetTrajectoryRequest, problem: str) -> NotFound:
    return NotFound(f'run "{request.run_id}" {problem}; see `evalkit traces check {request.agent}`')
