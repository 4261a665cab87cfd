"""The run loop's way to the services, for a run that the server drives."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import IO, Any

import msgspec
import orjson

from evalkit.domain import jsontext
from evalkit.domain.cases import CaseFixture
from evalkit.domain.defaults import MAX_BODY_BYTES
from evalkit.domain.errors import TooLarge
from evalkit.domain.jsontext import Json
from evalkit.domain.runs import Run, Slot, Start
from evalkit.gateway import messages
from evalkit.rpc.catalog import all_methods
from evalkit.rpc.channel import Services, message_class
from evalkit.rpc.v1.fixtures_pb2 import DownloadFixtureRequest
from evalkit.rpc.v1.harness_pb2 import ArtifactRequest, UploadArtifactRequest
from evalkit.rpc.v1.options_pb2 import Chunk
from evalkit.runs.loop import INTERRUPTED
from evalkit.runs.store import chunks_of, patiently

_METHODS = {method.name: method for method in all_methods()}


async def call(server: Services, name: str, /, **fields: Any) -> Json:
    """Both the request and the reply are as the HTTP API shows them."""
    method = _METHODS[name]
    request = message_class(method.input_type)(**messages.read(method.input_type, fields))
    # What the server stores, a client must be able to read and send back.
    if request.ByteSize() > MAX_BODY_BYTES:
        raise TooLarge(f"it is over the limit of {MAX_BODY_BYTES >> 20} MiB")
    reply = await patiently(lambda: server.call(method, request))
    document: Json = jsontext.loads(orjson.dumps(messages.writer(method.output_type)(reply)))
    return document


class ServerStore:
    def __init__(self, server: Services, experiment: Json) -> None:
        self._server, self._agent = server, experiment["agent"]
        self._id = experiment["experiment_id"]
        self._attempt = {"experiment_id": self._id, "attempt": experiment["attempt"]}
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._fixtures: dict[str, Path] = {}
        self._fetching = asyncio.Lock()

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()

    async def read(self, name: str) -> Json:
        """A call that takes only the experiment's id."""
        return await call(self._server, name, experiment_id=self._id)

    async def record(self, runs: Sequence[Run]) -> Json:
        sent = [run.to_json() for run in runs]
        return await call(self._server, "RecordRuns", **self._attempt, runs=sent)

    async def read_runs(self, slots: Sequence[Slot]) -> list[Run]:
        named = [slot._asdict() for slot in slots]
        reply = await call(self._server, "ReadRuns", experiment_id=self._id, slots=named)
        return [Run.from_json(run) for run in reply["runs"]]

    async def read_sessions(self, runs: Sequence[Run], counts_only: bool) -> Json:
        groups = [{"session_ids": run.session_ids} for run in runs]
        asked = {"agent": self._agent, "runs": groups, "counts_only": counts_only}
        return await call(self._server, "ReadSessions", **asked)

    async def finish(self, stop_reason: str) -> None:
        """A server that is stopping leaves the experiment running, for the next to take over."""
        name = "ReleaseServerRun" if stop_reason == INTERRUPTED else "FinishExperiment"
        await call(self._server, name, **self._attempt, stop_reason=stop_reason)

    async def record_starts(self, starts: Sequence[Start]) -> None:
        noted = msgspec.to_builtins(list(starts))
        await call(self._server, "RecordStarts", **self._attempt, starts=noted)

    async def fixture_url(self, fixture: CaseFixture, seconds: float) -> str:
        asked = {"sha256": fixture.sha256, "name": fixture.key, "seconds": seconds}
        url: str = (await call(self._server, "SignFixtureLink", **asked))["url"]
        return url

    async def fixture_file(self, fixture: CaseFixture) -> Path:
        async def fetch(file: Path) -> Path:
            asked = DownloadFixtureRequest(sha256=fixture.sha256)
            with file.open("wb") as stream:
                async for chunk in self._server.download(_METHODS["DownloadFixture"], asked):
                    await asyncio.to_thread(stream.write, chunk.data)
            return file

        async with self._fetching:
            if fixture.sha256 not in self._fixtures:
                self._folder = self._folder or tempfile.TemporaryDirectory(prefix="evalkit-")
                file = Path(self._folder.name, fixture.sha256)
                self._fixtures[fixture.sha256] = await patiently(lambda: fetch(file))
        return self._fixtures[fixture.sha256]

    async def keep_artifact(self, sha256: str, file: IO[bytes]) -> None:
        async def parts() -> AsyncIterator[UploadArtifactRequest]:
            yield UploadArtifactRequest(experiment_id=self._id, sha256=sha256)
            for data in chunks_of(file):
                yield UploadArtifactRequest(chunk=Chunk(data=data))

        await patiently(lambda: self._server.upload(_METHODS["UploadArtifact"], parts()))

    async def read_artifact(self, sha256: str) -> bytes:
        async def read() -> bytes:
            asked = ArtifactRequest(experiment_id=self._id, sha256=sha256)
            async with aclosing(
                self._server.download(_METHODS["DownloadArtifact"], asked)
            ) as parts:
                return b"".join([chunk.data async for chunk in parts])

        return await patiently(read)
