"""Checks of a shared agent's harness, and the notes that keep a run from being started twice."""

import asyncio

from sqlalchemy import Connection, bindparam, delete, exists, select, update

from evalkit.domain import jsontext
from evalkit.harness import check
from evalkit.rpc.v1 import experiments_pb2
from evalkit.rpc.v1 import harness_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Empty
from evalkit.services import access, run_writes
from evalkit.services import experiment_rows as rows
from evalkit.services.callers import Caller
from evalkit.services.fixture_links import Links
from evalkit.services.fixtures import blob_key
from evalkit.services.harnesses import Harnesses, one_call
from evalkit.storage.blobs import Blobs
from evalkit.storage.database import Database, run_prepared
from evalkit.storage.tables.experiments import runs, starts

_FIELDS = ("case_id", "repetition", "key", "started_at", "run_id", "resumed", "stopped")
_SAME_SLOT = (runs.c.experiment_id == starts.c.experiment_id) & (runs.c.slot == starts.c.slot)
_ITS_RUN = _SAME_SLOT & runs.c.run_id.in_([starts.c.run_id, starts.c.key])


class HarnessService:
    def __init__(self, database: Database, harnesses: Harnesses, blobs: Blobs, links: Links):
        self._database, self._harnesses = database, harnesses
        self._blobs, self._links = blobs, links
        self._writer = run_writes.RunWriter(database)
        self._replaced = delete(starts).where(
            starts.c.experiment_id == bindparam("id"), database.among(starts.c.slot, "keys")
        )

    def check_harness(self, request: pb.CheckHarnessRequest, caller: Caller) -> pb.HarnessCheck:
        with self._database.read() as connection:
            agent = access.find_agent(connection, caller, request.agent, *rows.RUNNERS)
        url, key = self._harnesses.address(access.require_active(agent))
        self._blobs.put(blob_key(check.FIXTURE.sha256), check.NOTE)
        link = self._links.sign(check.FIXTURE.sha256, check.FIXTURE.key, check.MAX_SECONDS)
        asked = {"model": request.model, "timeout": request.timeout}
        asked["input"] = jsontext.loads(request.input or b"null")
        traced = agent.trajectory_source == "otel"
        with one_call(url):
            report = asyncio.run(check.check_harness(url, key, traced, link.url, asked))
        with self._database.write(run_writes.CLAIMS_LOCK) as connection:
            self._writer.claim(connection, agent.id, None, [(id, "") for id in report["run_ids"]])
        return pb.HarnessCheck(**report)

    def get_harness_key(self, request: pb.GetHarnessKeyRequest, caller: Caller) -> pb.HarnessKey:
        with self._database.read() as connection:
            agent = access.find_agent(connection, caller, request.agent)
        url, key = self._harnesses.address(agent)
        return pb.HarnessKey(url=url, api_key=key)

    def record_starts(self, request: pb.RecordStartsRequest, caller: Caller) -> Empty:
        id, noted = request.experiment_id, request.starts
        named = [experiments_pb2.Slot(case_id=s.case_id, repetition=s.repetition) for s in noted]
        run_writes.check_ids(id for each in noted for id in (each.key, each.run_id or each.key))
        with self._database.write(rows.lock_of(id), run_writes.CLAIMS_LOCK) as connection:
            experiment = rows.find_attempt(connection, caller, id, request.attempt)
            slots = self._writer.slots(connection, experiment, named)
            new = {
                slot: (id, slot, *(getattr(each, name) for name in _FIELDS))
                for slot, each in zip(slots, noted, strict=True)
            }
            run_prepared(connection, self._replaced, id=id, keys=slots)
            columns = ("experiment_id", "slot", *_FIELDS)
            self._database.insert_rows(connection, starts, columns, list(new.values()))
            # From now on, so that a run that is under way never counts as an app run.
            claims = [(each.run_id, each.run_id) for each in noted if each.run_id]
            if claims:
                self._writer.claim(connection, experiment.agent_id, id, claims)
        return Empty()

    def list_starts(
        self, request: experiments_pb2.ExperimentRequest, caller: Caller
    ) -> pb.ListStartsResponse:
        query = select(*starts.c[_FIELDS]).filter_by(experiment_id=request.experiment_id)
        with self._database.snapshot() as connection:
            rows.find_experiment(connection, caller, request.experiment_id)
            found = connection.execute(query).all()
        return pb.ListStartsResponse(starts=[pb.Start(**row._asdict()) for row in found])


def reopen_starts(connection: Connection, experiment_id: str) -> None:
    """Someone has asked for the incomplete runs again. Those still under way are still followed."""
    own = starts.c.experiment_id == experiment_id
    over = (starts.c.run_id == "") | starts.c.stopped | exists().where(_ITS_RUN)
    connection.execute(delete(starts).where(own, over))
    connection.execute(update(starts).where(own).values(resumed=True))
