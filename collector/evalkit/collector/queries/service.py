"""Runs, trajectories and usage. It is hosted beside the gateway, where ingest cannot stall it."""

from collections.abc import Iterator
from contextlib import contextmanager

from evalkit.collector import inbox
from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.queries import details, runs, usage
from evalkit.collector.queries.harness_runs import HarnessRuns
from evalkit.collector.queries.listed import Listed, RunReader
from evalkit.collector.queries.reading import SessionLoader
from evalkit.collector.store import Store
from evalkit.domain.errors import Invalid, NotFound
from evalkit.domain.jsontext import Json
from evalkit.domain.names import stored_id
from evalkit.harness.listing import MAX_LISTED
from evalkit.rpc.v1 import sessions_pb2 as pb
from evalkit.services import access
from evalkit.services.callers import Caller
from evalkit.services.harnesses import Harnesses, is_callable
from evalkit.services.prices import Prices
from evalkit.storage.database import Database, Record

MAX_RUNS_READ = 500
_AT_ONCE = 25
_MAX_REPLY_BYTES = 16 << 20


class SessionService:
    def __init__(self, database: Database, mappings: AgentMappings, harnesses: Harnesses) -> None:
        self._harness_runs = HarnessRuns(database, harnesses)
        self._database = database
        self._mappings = mappings

    def list_runs(self, request: pb.ListRunsRequest, caller: Caller) -> pb.ListRunsResponse:
        with self._reading(caller, request.agent) as (agent, reader):
            reply = runs.list_runs(reader, request)
        if is_callable(agent):
            listing = self._harness_runs.listing(agent, request)
            if listing["runs"]:
                reply = self._merged(agent, caller, request, listing["runs"])
            reply.harness_problem = listing["problem"]
        return reply

    def merge_runs(self, request: pb.MergeRunsRequest, caller: Caller) -> pb.ListRunsResponse:
        with self._reading(caller, request.agent) as (agent, reader):
            runs.list_runs(reader, request.query)  # Refuses a query that is wrong.
        if len(request.listed) > MAX_LISTED:
            raise Invalid(f"give up to {MAX_LISTED:,} runs")
        fields = ("run_id", "status", "created_at")
        listed = {
            run.run_id: {name: getattr(run, name) for name in fields} for run in request.listed
        }
        return self._merged(agent, caller, request.query, list(listed.values()))

    def _merged(
        self, agent: Record, caller: Caller, request: pb.ListRunsRequest, listed: list[Json]
    ) -> pb.ListRunsResponse:
        def held(asked: pb.ListRunsRequest) -> pb.ListRunsResponse:
            with self._reading(caller, access.ref_of(agent)) as (_, reader):
                return runs.list_runs(reader, asked)

        return self._harness_runs.merged(agent, request, listed, held)

    def get_usage(self, request: pb.GetUsageRequest, caller: Caller) -> pb.GetUsageResponse:
        with self._reading(caller, request.agent) as (_, reader):
            return usage.get_usage(reader, request)

    def show_run(self, request: pb.ShowRunRequest, caller: Caller) -> pb.AgentRun:
        with self._reading(caller, request.agent) as (agent, reader):
            if found := reader.find([request.run_id]):
                return self._shown(reader, agent, list(found.values()), request.with_trajectory)[0]
        for run in self._harness_runs.shown(agent, [request.run_id], request.with_trajectory):
            return run
        raise _absent(request, "has not arrived, or has been deleted")

    def show_runs(self, request: pb.ShowRunsRequest, caller: Caller) -> pb.ShowRunsResponse:
        if len(request.run_ids) > MAX_RUNS_READ:
            raise Invalid(f"name up to {MAX_RUNS_READ} runs")
        reply, size, unheld = pb.ShowRunsResponse(), 0, list[str]()
        with self._reading(caller, request.agent) as (agent, reader):
            listed = reader.find(request.run_ids)
            while reply.answered < len(request.run_ids) and size < _MAX_REPLY_BYTES:
                ids = request.run_ids[reply.answered : reply.answered + _AT_ONCE]
                some = [listed[id] for id in ids if id in listed]
                shown = self._shown(reader, agent, some, not request.without_trajectories)
                reply.runs.extend(shown)
                reply.answered += len(ids)
                size += sum(run.ByteSize() for run in shown)
                # These are asked of the harness, once the database has been let go.
                if is_callable(agent) and (unheld := [id for id in ids if id not in listed]):
                    break
        if unheld:
            reply.runs.extend(
                self._harness_runs.shown(agent, unheld, not request.without_trajectories)
            )
            places = {
                listed[id].run_id if id in listed else id: n for n, id in enumerate(request.run_ids)
            }
            reply.runs.sort(key=lambda run: places[run.summary.run_id])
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
                trajectory = reading.trajectory
        if not (trajectory or run or reading.spans):
            for theirs in self._harness_runs.shown(agent, [request.run_id], True):
                if not (trajectory := theirs.trajectory):
                    raise NotFound(
                        theirs.error or f'the harness has no trajectory of "{request.run_id}"'
                    )
        if not trajectory:
            raise _absent(request, "has no step yet" if run or reading.spans else "has not arrived")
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
        with inbox.snapshot(self._database, caller, ref) as (connection, agent):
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
        stuck = inbox.is_stuck(reader.connection, agent.id)
        readings = [
            pb.SessionReading(
                spans=loader.span_count(group),
                pending=stuck or not deferred.isdisjoint(loader.trace_ids(group)),
            )
            for group in groups
        ]
        if counts_only:
            return readings
        mapping = self._mappings.get(reader.connection, agent.id, agent.mapping_version)
        prices = Prices.load(reader.connection)
        built = loader.read(groups, mapping, agent.name, prices)
        for reading, more in zip(readings, built, strict=True):
            reading.MergeFrom(more)
        return readings


def _absent(request: pb.ShowRunRequest | pb.GetTrajectoryRequest, problem: str) -> NotFound:
    return NotFound(f'run "{request.run_id}" {problem}; see `evalkit traces check {request.agent}`')
