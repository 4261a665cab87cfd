"""A run's workspace: the listing and artifacts that were kept, and the rest from its harness."""

import io
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import chain

from sqlalchemy import Connection, select

from evalkit.datasets.rules import SHA256
from evalkit.domain import jsontext
from evalkit.domain.defaults import MAX_RUN_FILE_BYTES
from evalkit.domain.errors import Invalid, NotFound
from evalkit.domain.jsontext import Json
from evalkit.harness.collecting import listing
from evalkit.harness.contract import safe_path
from evalkit.harness.transport import Fault
from evalkit.rpc.v1 import harness_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Chunk, Empty
from evalkit.services import access, run_writes
from evalkit.services import experiment_rows as rows
from evalkit.services.callers import Caller
from evalkit.services.fixtures import spooled
from evalkit.services.harnesses import Harnesses, is_callable
from evalkit.services.redaction import Redactor
from evalkit.services.run_redaction import redact_artifact, rules_for_experiment
from evalkit.storage.blobs import CHUNK_BYTES, Blobs
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.experiments import experiments, run_contents, runs

_DOWNLOAD_SECONDS = 600


def artifact_key(experiment_id: str, sha256: str) -> str:
    """Under its experiment, so that a hash opens nothing that another workspace stored."""
    if not SHA256.fullmatch(sha256):
        raise Invalid("an artifact is named by its sha256, which is 64 lower-case hex digits")
    return f"{artifact_folder(experiment_id)}/{sha256}"


def artifact_folder(experiment_id: str) -> str:
    return f"artifacts/{experiment_id}"


class RunFileService:
    def __init__(self, database: Database, harnesses: Harnesses, blobs: Blobs, spool_folder: str):
        self._database, self._harnesses = database, harnesses
        self._blobs, self._spool_folder = blobs, spool_folder

    def list_run_files(self, request: pb.ListRunFilesRequest, caller: Caller) -> pb.RunFiles:
        agent, kept = self._find(request, caller)
        workspace = kept["workspace"] if kept else self._live_listing(agent, request.run_id)
        if workspace is None:
            return pb.RunFiles()
        reachable = is_callable(agent)
        files = {
            path: pb.RunFile(path=path, size=file["size"], available=reachable)
            for file in workspace["files"]
            if (path := safe_path(file["path"]))
        }
        for path, artifact in (kept["artifacts"] if kept else {}).items():
            file = files.setdefault(path, pb.RunFile(path=path, available=reachable))
            file.artifact = True
            if artifact.get("sha256"):
                file.size, file.available = artifact.get("size") or 0, True
        listed = [files[path] for path in sorted(files)]
        return pb.RunFiles(has_workspace=True, files=listed, problem=workspace["problem"])

    def download_run_file(
        self, request: pb.DownloadRunFileRequest, caller: Caller
    ) -> Iterator[Chunk]:
        agent, kept = self._find(request, caller)
        if (path := safe_path(request.path)) is None:
            raise Invalid("a file's path is relative to the run's workspace, and stays inside it")
        artifact = kept["artifacts"].get(path, {}) if kept else {}
        if kept and artifact.get("sha256"):
            return self._stored(artifact_key(kept["experiment_id"], artifact["sha256"]))
        if not self._harnesses.provides(agent, "workspace"):
            raise NotFound(
                f'the server has no copy of "{path}": it keeps artifacts, and reads other files '
                "only from a shared agent's harness that provides a workspace"
            )
        return self._live(agent, request.run_id, path)

    def upload_artifact(
        self, requests: Iterator[pb.UploadArtifactRequest], caller: Caller
    ) -> Empty:
        first = next(requests)
        key = self._key(first.experiment_id, first.sha256, caller, *rows.RUNNERS)
        with self._database.read() as connection:
            rules = rules_for_experiment(connection, first.experiment_id)
        chunks = (part.chunk for part in chain([first], requests))
        with spooled(chunks, first.sha256, self._spool_folder, MAX_RUN_FILE_BYTES) as (file, _):
            if rules:
                # Under the original's hash still, which is how its run names it.
                self._blobs.put(key, io.BytesIO(redact_artifact(file, Redactor(rules))))
            else:
                self._blobs.put(key, file)
        return Empty()

    def download_artifact(self, request: pb.ArtifactRequest, caller: Caller) -> Iterator[Chunk]:
        return self._stored(self._key(request.experiment_id, request.sha256, caller))

    def _key(self, experiment_id: str, sha256: str, caller: Caller, *roles: str) -> str:
        with self._database.read() as connection:
            rows.find_experiment(connection, caller, experiment_id, *roles)
        return artifact_key(experiment_id, sha256)

    def _find(
        self, request: pb.ListRunFilesRequest | pb.DownloadRunFileRequest, caller: Caller
    ) -> tuple[Record, Json | None]:
        with self._database.read() as connection:
            agent = access.find_agent(connection, caller, request.agent)
            return agent, _kept(connection, agent.id, request.run_id, request.experiment_id)

    def _live_listing(self, agent: Record, run_id: str) -> Json | None:
        if not self._harnesses.provides(agent, "workspace"):
            return None
        try:
            return listing(self._harnesses.call(agent, lambda harness: harness.files(run_id)))
        except Fault as fault:
            raise _unless_missing(fault) from None

    def _stored(self, key: str) -> Iterator[Chunk]:
        chunks = self._blobs.chunks(key)
        yield Chunk(data=next(chunks, b""))
        yield from (Chunk(data=data) for data in chunks)

    def _live(self, agent: Record, run_id: str, path: str) -> Iterator[Chunk]:
        """Spooled, so that a harness that fails halfway gives an error and not half a file."""
        with tempfile.TemporaryFile(dir=self._spool_folder) as file:
            try:
                self._harnesses.call(
                    agent, lambda harness: harness.download(run_id, path, file, _DOWNLOAD_SECONDS)
                )
            except Fault as fault:
                raise _unless_missing(fault) from None
            yield Chunk(size=file.tell())
            file.seek(0)
            yield from (Chunk(data=data) for data in iter(partial(file.read, CHUNK_BYTES), b""))


def _unless_missing(fault: Fault) -> Exception:
    return NotFound(str(fault)) if fault.answered in (404, 410) else fault


def _kept(connection: Connection, agent_id: int, run_id: str, experiment_id: str) -> Json | None:
    """What an experiment recorded of the run's files, with its artifacts by path."""
    same = (run_contents.c.experiment_id == runs.c.experiment_id) & (
        run_contents.c.slot == runs.c.slot
    )
    query = (
        select(runs.c.experiment_id, run_contents.c.content)
        .join_from(runs, experiments)
        .join(run_contents, same)
        .where(runs.c.run_id == run_id, experiments.c.agent_id == agent_id)
        .order_by(experiments.c.created_at.desc())
    )
    if experiment_id:
        query = query.where(experiments.c.id == experiment_id)
    if (row := connection.execute(query.limit(1)).first()) is None:
        return None
    run = run_writes.unpack(row.content)
    artifacts = jsontext.loads(run.artifacts or b"[]")
    return {
        "experiment_id": row.experiment_id,
        "workspace": jsontext.loads(run.workspace or b"null"),
        "artifacts": {path: each for each in artifacts if (path := safe_path(each["path"]))},
    }
