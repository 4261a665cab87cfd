"""The judge of a run on this machine: chosen and cached through the server, called from here."""

import asyncio

from evalkit.client.api import Api
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.evaluators.judge import Judge, JudgeSettings
from evalkit.evaluators.questions import Verdict


def choose_judge(
    api: Api, model: str | None = None, base_url: str | None = None, effort: str | None = None
) -> JudgeSettings:
    """The server's default, with the parts that are given replaced. An empty effort means none."""
    default = api.get("/api/judge-default")["judge"] or {}
    model, base_url = model or default.get("model"), base_url or default.get("base_url")
    if not (model and base_url):
        raise Invalid(
            "these cases need a judge, and the server has no default; give both a judge model and "
            "a judge base URL, or ask an admin to run `evalkit judge-default set`"
        )
    effort = default.get("effort") if effort is None else effort
    return JudgeSettings(model, base_url.rstrip("/"), effort or None)


def local_judge(api: Api, agent: str, settings: JudgeSettings, api_key: str | None) -> Judge:
    """The key, from `Project.provider_key`, goes to the provider alone."""
    return Judge(settings, api_key, _Verdicts(api, agent))


class _Verdicts:
    def __init__(self, api: Api, agent: str) -> None:
        self._api = api
        self._route = path("/api/agents/{}/verdicts/", agent)

    async def find(self, key: str) -> Verdict | None:
        found = (await asyncio.to_thread(self._api.get, self._route + key))["verdict"]
        return Verdict(found["passed"], found["reason"]) if found else None

    async def record(
        self, key: str, run_id: str, verdict: Verdict | None, model: str, calls: list[Json]
    ) -> float | None:
        body: Json = {"run_id": run_id, "model": model, "calls": calls}
        if verdict:
            body["verdict"] = verdict._asdict()
        cost: float | None = (await asyncio.to_thread(self._api.put, self._route + key, body))[
            "cost_usd"
        ]
        return cost
