"""Drives a personal agent's harness from this machine."""

import asyncio
from contextlib import closing

from evalkit.client.api import Api
from evalkit.client.project import Project
from evalkit.domain.errors import EvalkitError, Forbidden
from evalkit.domain.jsontext import Json
from evalkit.harness.agent import HarnessAgent
from evalkit.harness.client import Harness, fetch_capabilities
from evalkit.harness.preflight import check_cases, code_driven
from evalkit.runs import launch
from evalkit.runs.progress import say
from evalkit.runs.scorers import JudgeChoice, build_scoring
from evalkit.runs.store import HttpStore
from evalkit.runs.threads import Threads


def is_own(api: Api, agent: Json) -> bool:
    """Refuses a code-driven agent."""
    if not agent["harness_url"]:
        raise code_driven(agent["ref"])
    return bool(agent["workspace"] == api.get("/api/whoami")["username"])


def own_harness(api: Api, agent: Json) -> tuple[str, str | None]:
    """Its URL and its key. A key from this machine goes only to a URL that its owner set."""
    if not is_own(api, agent):
        raise Forbidden(f'only the owner of "{agent["ref"]}" can call its harness')
    if (key := Project.find().agent_key(agent["ref"])) is None:
        say(f"note: the agent {agent['ref']} has no credentials, so it is called with no key")
    return agent["harness_url"], key


def run(api: Api, agent: Json, request: launch.Request, judge: JudgeChoice) -> str:
    """Returns the experiment's id."""
    launch.check_version(api)
    project, address = Project.find(), own_harness(api, agent)
    plan = launch.plan_run(api, project, request)
    capabilities = fetch_capabilities(*address)
    check_cases(agent["ref"], capabilities, plan.cases, request.model)
    earlier = plan.experiment["setup"] if plan.experiment else None
    setup = earlier or capabilities.snapshot(agent["trajectory_source"])
    provides, accepts = setup["provides"], setup["accepts"]
    scoring = build_scoring(
        api, project, agent["ref"], plan.cases, provides, (), judge, setup.get("judge")
    )
    fixtures = {} if accepts["file_urls"] else launch.fetch_fixtures(api, plan.cases)
    experiment, work = launch.start(api, request, plan, scoring, "local", provides, accepts)

    async def drive() -> None:
        with closing(Threads()) as threads:
            store = HttpStore(api, threads, experiment, fixtures)
            async with Harness(*address) as harness:
                driven = HarnessAgent(harness, store, experiment, work.starts)
                await launch.drive(store, plan, scoring, request.limits, driven, work)

    id: str = experiment["experiment_id"]
    try:
        asyncio.run(drive())
    except (KeyboardInterrupt, EvalkitError):
        say(f"Stopped. Finished runs are kept; to go on, run `evalkit run --resume {id}`.")
        raise
    return id
