"""One run with no experiment, to see what the server makes of its spans."""

from collections.abc import Sequence

from evalkit.client.api import Api
from evalkit.client.routes import path
from evalkit.domain.jsontext import Json
from evalkit.domain.runs import Run
from evalkit.runs.store import HttpStore
from evalkit.runs.threads import Threads


class DryRunStore(HttpStore):
    """Keeps the run here. The server learns only that its sessions are no app runs."""

    def __init__(self, api: Api, threads: Threads, agent: str) -> None:
        super().__init__(api, threads, {"agent": agent, "experiment_id": "", "attempt": 0})
        self.runs: list[Run] = []

    async def record(self, runs: Sequence[Run]) -> Json:
        for run in runs:
            route = path("/api/agents/{}/sessions/hide", self._agent)
            await self._post(route, {"session_ids": run.session_ids})
            self.runs.append(run)
        return {"cancelled": False, "taken": []}

    async def finish(self, stop_reason: str) -> None:
        pass
