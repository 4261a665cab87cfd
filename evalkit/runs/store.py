"""The run loop's way to the server."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any, Protocol

from evalkit.client.api import Api
from evalkit.client.routes import path
from evalkit.domain import jsontext
from evalkit.domain.defaults import MAX_BODY_BYTES
from evalkit.domain.errors import TooLarge, Unavailable
from evalkit.domain.jsontext import Json
from evalkit.domain.runs import Run, Slot
from evalkit.runs.threads import Threads

RETRY_SECONDS = 60.0
"""Long enough for the server to restart."""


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


class HttpStore:
    def __init__(self, api: Api, threads: Threads, experiment: Json) -> None:
        self._api, self._threads = api, threads
        self._agent = experiment["agent"]
        self._route = path("/api/experiments/{}", experiment["experiment_id"])
        self._attempt = experiment["attempt"]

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

    async def _post(self, route: str, body: dict[str, Any]) -> Json:
        content = jsontext.dumps(body)
        if len(content) > MAX_BODY_BYTES:
            raise TooLarge(f"it is over the limit of {MAX_BODY_BYTES >> 20} MiB")
        deadline, pause = time.monotonic() + RETRY_SECONDS, 0.25
        while True:
            try:
                return await self._threads.call(self._send, route, content)
            except Unavailable:
                if time.monotonic() + pause > deadline:
                    raise
            await asyncio.sleep(pause)
            pause = min(pause * 2, 4)

    def _send(self, route: str, content: bytes) -> Json:
        headers = {"content-type": "application/json"}
        reply = self._api.request("POST", route, content=content, headers=headers)
        document: Json = jsontext.loads(reply.content)
        return document
