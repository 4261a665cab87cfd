"""The run loop's way to the server."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar

from evalkit.client.api import Api
from evalkit.client.fixtures import fetch_fixture
from evalkit.client.routes import path
from evalkit.domain import jsontext
from evalkit.domain.cases import CaseFixture
from evalkit.domain.defaults import MAX_BODY_BYTES
from evalkit.domain.errors import TooLarge, Unavailable
from evalkit.domain.jsontext import Json
from evalkit.domain.runs import Run, Slot, Start
from evalkit.runs.threads import Threads

RETRY_SECONDS = 60.0

T = TypeVar("T")


class Store(Protocol):
    """One attempt at one experiment. Replies are those of the calls named, as the API shows them.

    Every call is safe to repeat.
    """

    async def record(self, runs: Sequence[Run]) -> Json:
        """RecordRuns. It returns once they are durable; with no runs it only renews the lease."""

    async def read_runs(self, slots: Sequence[Slot]) -> list[Run]:
        """ReadRuns. A reply may stop short of the slots asked for, to bound its size."""

    async def read_sessions(self, runs: Sequence[Run], counts_only: bool) -> Json:
        """ReadSessions."""

    async def finish(self, stop_reason: str) -> None:
        """FinishExperiment."""

    async def record_starts(self, starts: Sequence[Start]) -> None:
        """RecordStarts. It returns once they are durable."""

    async def fixture_url(self, fixture: CaseFixture, seconds: float) -> str:
        """SignFixtureLink."""

    async def fixture_file(self, fixture: CaseFixture) -> Path:
        """A file of its bytes, which is fetched once."""

    async def keep_artifact(self, sha256: str, file: IO[bytes]) -> None:
        """UploadArtifact."""

    async def read_artifact(self, sha256: str) -> bytes:
        """DownloadArtifact."""


async def patiently(call: Callable[[], Awaitable[T]]) -> T:
    """Try again for as long as the server could take to restart."""
    deadline, pause = time.monotonic() + RETRY_SECONDS, 0.25
    while True:
        try:
            return await call()
        except Unavailable:
            if time.monotonic() + pause > deadline:
                raise
        await asyncio.sleep(pause)
        pause = min(pause * 2, 4)


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    yield from iter(partial(file.read, 1 << 20), b"")


class HttpStore:
    def __init__(
        self,
        api: Api,
        threads: Threads,
        experiment: Json,
        fixtures: Mapping[str, Path] | None = None,
    ) -> None:
        """`fixtures` are those already on this machine, by sha256."""
        self._api, self._threads = api, threads
        self._agent = experiment["agent"]
        self._route = path("/api/experiments/{}", experiment["experiment_id"])
        self._attempt = experiment["attempt"]
        self._fixtures = dict(fixtures or {})

    async def record(self, runs: Sequence[Run]) -> Json:
        return await self._post(f"{self._route}/runs", {"attempt": self._attempt, "runs": runs})

    async def read_runs(self, slots: Sequence[Slot]) -> list[Run]:
        body = {"slots": [slot._asdict() for slot in slots]}
        reply = await self._post(f"{self._route}/runs/read", body)
        return [Run.from_json(run) for run in reply["runs"]]

    async def read_sessions(self, runs: Sequence[Run], counts_only: bool) -> Json:
        groups = [{"session_ids": run.session_ids} for run in runs]
        route = path("/api/agents/{}/sessions/read", self._agent)
        return await self._post(route, {"runs": groups, "counts_only": counts_only})

    async def finish(self, stop_reason: str) -> None:
        body = {"attempt": self._attempt, "stop_reason": stop_reason}
        await self._post(f"{self._route}/finish", body)

    async def record_starts(self, starts: Sequence[Start]) -> None:
        await self._post(f"{self._route}/starts", {"attempt": self._attempt, "starts": starts})

    async def fixture_url(self, fixture: CaseFixture, seconds: float) -> str:
        body = {"sha256": fixture.sha256, "name": fixture.key, "seconds": seconds}
        route: str = (await self._post("/api/fixture-links", body))["path"]
        return self._api.url + route

    async def fixture_file(self, fixture: CaseFixture) -> Path:
        if fixture.sha256 not in self._fixtures:
            fetch = partial(self._threads.call, fetch_fixture, self._api, fixture)
            self._fixtures[fixture.sha256] = await patiently(fetch)
        return self._fixtures[fixture.sha256]

    async def keep_artifact(self, sha256: str, file: IO[bytes]) -> None:
        def send() -> None:
            self._api.request("PUT", f"{self._route}/artifacts/{sha256}", content=chunks_of(file))

        await patiently(partial(self._threads.call, send))

    async def read_artifact(self, sha256: str) -> bytes:
        route = f"{self._route}/artifacts/{sha256}"
        reply = await patiently(partial(self._threads.call, self._api.request, "GET", route))
        return reply.content

    async def _post(self, route: str, body: dict[str, Any]) -> Json:
        content = jsontext.dumps(body)
        if len(content) > MAX_BODY_BYTES:
            raise TooLarge(f"it is over the limit of {MAX_BODY_BYTES >> 20} MiB")
        return await patiently(partial(self._threads.call, self._send, route, content))

    def _send(self, route: str, content: bytes) -> Json:
        headers = {"content-type": "application/json"}
        reply = self._api.request("POST", route, content=content, headers=headers)
        document: Json = jsontext.loads(reply.content)
        return document
