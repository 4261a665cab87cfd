"""Adds to an agent's runs those that only its harness knows of. Each is an app run."""

import heapq
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from operator import attrgetter

from sqlalchemy import select

from evalkit.collector.queries.listed import Listed, RunReader
from evalkit.collector.queries.runs import DEFAULT_LIMIT, MAX_LIMIT, run_summary, window
from evalkit.collector.queries.terms import Search
from evalkit.domain import jsontext
from evalkit.domain.errors import EvalkitError
from evalkit.domain.jsontext import Json
from evalkit.harness.listing import read_listing, read_runs
from evalkit.rpc.v1 import sessions_pb2 as pb
from evalkit.services import access
from evalkit.services.harnesses import Harnesses
from evalkit.services.run_index import among_keys
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.claims import session_claims

ListHeld = Callable[[pb.ListRunsRequest], pb.ListRunsResponse]
"""Lists the runs that the server holds."""

_REMEMBERED_SECONDS = 60


class HarnessRuns:
    """Its calls wait on a harness, so hold no database connection meanwhile."""

    def __init__(self, database: Database, harnesses: Harnesses) -> None:
        self._database, self._harnesses = database, harnesses
        self._claimed = select(session_claims.c.session_id).where(
            among_keys(database, session_claims.c.session_id)
        )
        self._last: dict[int, tuple[float, dict[str, Json]]] = {}
        """By agent, its last listing, since only that says when a run was created."""

    def listing(self, agent: Record, request: pb.ListRunsRequest) -> Json:
        """`{runs, problem}`. A harness that fails never hides the runs that the server holds."""
        search = Search.of(request)
        if not any(search.matches(Listed("", "app", 0, 0, failed)) for failed in (False, True)):
            return {"runs": [], "problem": ""}
        since, until = request.since or None, request.until or None
        try:
            if not self._harnesses.provides(agent, "run_listing"):
                return {"runs": [], "problem": ""}
            found = self._harnesses.call(agent, lambda harness: read_listing(harness, since, until))
        except EvalkitError as error:
            return {"runs": [], "problem": str(error)}
        self._last[agent.id] = time.monotonic(), {run["run_id"]: run for run in found["runs"]}
        return found

    def merged(
        self, agent: Record, request: pb.ListRunsRequest, listed: Sequence[Json], held: ListHeld
    ) -> pb.ListRunsResponse:
        search, (since, until) = Search.of(request), window(request)
        theirs = [run for run in self._unknown(agent, listed) if since <= run.started_at < until]
        order = attrgetter("started_at", "run_id")
        extra = sorted(map(run_summary, filter(search.matches, theirs)), key=order, reverse=True)
        # The held runs before this one come before the page, wherever the others fall.
        passed = max(0, request.offset - len(extra))
        limit = request.limit if request.HasField("limit") else DEFAULT_LIMIT
        ours = list(_from(held, request, passed, request.offset - passed + limit + 1))
        if passed:
            later = [run for run in extra if ours and order(run) < order(ours[0])]
            passed, extra = passed + len(extra) - len(later), later
        both = heapq.merge(ours, extra, key=order, reverse=True)
        page = list(islice(both, request.offset - passed, request.offset - passed + limit + 1))
        more = request.offset + limit if len(page) > limit else None
        return pb.ListRunsResponse(runs=page[:limit], next_offset=more)

    def shown(self, agent: Record, ids: Sequence[str], trajectories: bool) -> list[pb.AgentRun]:
        """Those of `ids` that the harness lists."""
        at, known = self._last.get(agent.id, (0.0, {}))
        if time.monotonic() - at > _REMEMBERED_SECONDS or not known.keys() >= set(ids):
            known = {
                run["run_id"]: run for run in self.listing(agent, pb.ListRunsRequest())["runs"]
            }
        if not (ids := [id for id in ids if id in known]):
            return []
        wanted = trajectories and self._has_trajectories(agent)
        read = self._harnesses.call(agent, lambda harness: read_runs(harness, ids, wanted))
        return [
            pb.AgentRun(
                summary=run_summary(_listed(known[id])),
                session_ids=[id],
                answer=run["answer"],
                error=run["error"],
                output=jsontext.dumps(run["output"]),
                trajectory=jsontext.dumps(run["trajectory"]) if run["trajectory"] else b"",
                agent=access.ref_of(agent),
                mapping_version=agent.mapping_version,
            )
            for id, run in zip(ids, read, strict=True)
        ]

    def _has_trajectories(self, agent: Record) -> bool:
        return agent.trajectory_source == "atif" and self._harnesses.provides(agent, "trajectory")

    def _unknown(self, agent: Record, listed: Sequence[Json]) -> list[Listed]:
        """Without recorded and traced runs, those under way in an experiment, and checks."""
        ids = [run["run_id"] for run in listed]
        with self._database.snapshot() as connection:
            reader = RunReader(self._database, connection, agent.id)
            known = {row[0] for row in reader.rows(self._claimed, ids)}
            known.update(reader.find([id for id in ids if id not in known]))
        return [_listed(run) for run in listed if run["run_id"] not in known]


def _listed(run: Json) -> Listed:
    failed = run["status"] in ("failed", "cancelled")
    return Listed(run["run_id"], "app", run["created_at"], 0, failed)


def _from(
    held: ListHeld, request: pb.ListRunsRequest, offset: int, count: int
) -> Iterator[pb.RunSummary]:
    asked = pb.ListRunsRequest.FromString(request.SerializeToString())
    for start in range(offset, offset + count, MAX_LIMIT):
        asked.offset, asked.limit = start, min(offset + count - start, MAX_LIMIT)
        yield from (page := held(asked)).runs
        if not page.HasField("next_offset"):
            return
