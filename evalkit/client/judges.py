"""The judge of a run on this machine: chosen and cached through the server, called from here."""

import asyncio

from evalkit.client.api import Api
from evalkit.client.routes import path
from evalkit.domain.jsontext import Json
from evalkit.evaluators.judge import Judge, JudgeSettings, chosen_judge
from evalkit.evaluators.questions import Verdict


def choose_judge(
    api: Api, model: str | None = None, base_url: str | None = None, effort: str | None = None
) -> JudgeSettings:
    """The server's default, with the parts that are given replaced."""
    default = api.get("/api/judge-default")["judge"]
    return chosen_judge(default and JudgeSettings(**default), model, base_url, effort)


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
        self,
        key: str,
        run_id: str,
        verdict: Verdict | None,
        model: str,
        calls: list[Json],
        material: list[str],
    ) -> float | None:
        body: Json = {"run_id": run_id, "model": model, "calls": calls, "material": material}
        if verdict:
            body["verdict"] = verdict._asdict()
        cost: float | None = (await asyncio.to_thread(self._api.put, self._route + key, body))[
            "cost_usd"
        ]
        return cost
