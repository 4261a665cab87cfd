"""Lists and reads an agent's runs with those that a personal harness lists, which the server
never asks. A shared agent's are added by the server.
"""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from evalkit.client.api import Api
from evalkit.client.routes import path
from evalkit.domain import times
from evalkit.domain.errors import EvalkitError
from evalkit.domain.jsontext import Json

if TYPE_CHECKING:
    from evalkit.harness.client import Harness

T = TypeVar("T")


class AgentRuns:
    """For one command: the harness is asked for its listing once."""

    def __init__(self, api: Api, ref: str) -> None:
        self._api, self._route = api, path("/api/agents/{}", ref)
        self._agent = agent = api.get(self._route)
        self._own = (
            agent["harness_url"] and agent["workspace"] == api.get("/api/whoami")["username"]
        )
        self._listing: Json | None = None
        self._summaries: dict[str, Json] = {}
        self._has_trajectories = False
        self.problem = ""
        """Why the harness's own runs may be missing."""

    def page(self, **query: object) -> Json:
        """As `GET /api/agents/{agent}/runs` gives it."""
        only_evals = query.get("source") == "eval" or query.get("experiment_id")
        if self._own and self._listing is None and not only_evals:
            self._listing = self._list(_time(query.get("since")), _time(query.get("until")))
        if self._listing and self._listing["runs"]:
            body = {"query": query, "listed": self._listing["runs"]}
            page: Json = self._api.post(f"{self._route}/runs/merge", body)
            self._summaries |= {run["run_id"]: run for run in page["runs"]}
        else:
            page = self._api.get(f"{self._route}/runs", **query)
        page["harness_problem"] = page["harness_problem"] or (self._listing or {}).get(
            "problem", ""
        )
        self.problem = self.problem or page["harness_problem"]
        return page

    def find_unheld(self, run_id: str) -> Json | None:
        """A run that only a personal harness lists."""
        if not self._own:
            return None
        listed = [run for run in self._list(None, None)["runs"] if run["run_id"] == run_id]
        if listed:
            self._listing = {"runs": listed}
            since = listed[0]["created_at"]
            self.page(since=since, until=times.to_iso(times.from_iso(since) + times.SECOND // 1000))
        return next(iter(self.unheld([run_id])), None)

    def unheld(self, ids: Sequence[str]) -> list[Json]:
        """Those of these listed runs that only the harness can show, as the server would."""
        if not (ids := [id for id in ids if id in self._summaries]):
            return []
        from evalkit.harness.listing import read_runs

        read = self._call(lambda harness: read_runs(harness, ids, self._has_trajectories))
        empty: Json = {"feedback": [], "online_scores": [], "case": None, "scores": None}
        return [
            {"summary": self._summaries[id], "session_ids": [id], **empty, **run}
            | {"agent": self._agent["ref"], "mapping_version": self._agent["mapping_version"]}
            for id, run in zip(ids, read, strict=True)
        ]

    def _list(self, since: int | None, until: int | None) -> Json:
        from evalkit.harness.listing import read_listing

        try:
            provides = self._call(lambda harness: harness.capabilities()).provides
        except EvalkitError as error:
            return {"runs": [], "problem": str(error)}
        self._has_trajectories = provides["trajectory"]
        if not provides["run_listing"]:
            return {"runs": [], "problem": ""}
        listing = self._call(lambda harness: read_listing(harness, since, until))
        for run in listing["runs"]:
            run["created_at"] = times.to_iso(run["created_at"])
        return listing

    def _call(self, work: Callable[["Harness"], Awaitable[T]]) -> T:
        from evalkit.client.project import Project
        from evalkit.harness.client import call_once

        key = Project.find().agent_key(self._agent["ref"])
        return call_once(self._agent["harness_url"], key, work)


def _time(typed: object) -> int | None:
    with suppress(ValueError):  # The server says what is wrong with it.
        return times.from_typed(str(typed), time.time_ns()) if typed else None
    return None
