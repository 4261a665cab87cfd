"""Scores an experiment's recorded runs again without running the agent."""

from collections.abc import Sequence
from contextlib import AsyncExitStack, closing

from evalkit.client.api import Api
from evalkit.client.project import Project
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.runs import Slot
from evalkit.evaluators.config import custom_names
from evalkit.evaluators.custom import PythonEvaluator
from evalkit.harness.agent import HarnessAgent
from evalkit.harness.client import Harness
from evalkit.runs import server_runs
from evalkit.runs.launch import Plan, check_version, sync_own
from evalkit.runs.local_runs import own_harness
from evalkit.runs.loop import CONCURRENCY, Limits, RunLoop
from evalkit.runs.progress import progress, say
from evalkit.runs.scorers import JudgeChoice, Scoring, build_scoring
from evalkit.runs.store import HttpStore
from evalkit.runs.threads import Threads


async def rescore(
    api: Api,
    experiment_id: str,
    python: Sequence[PythonEvaluator],
    judge: JudgeChoice,
    *,
    refetch: bool,
) -> None:
    """Each case's current evaluators are used, unless its input or fixtures have changed."""
    with closing(Threads()) as threads:
        route = path("/api/experiments/{}", experiment_id)
        experiment = await threads.call(api.get, route)
        driver = experiment["setup"]["driver"]
        await threads.call(_sync_own_cases, api, experiment)
        if driver == "server" and not (python or experiment["setup"]["python_evaluators"]):
            await threads.call(server_runs.evaluate, api, experiment_id, judge, refetch)
            return
        async with AsyncExitStack() as stack:
            harness = None
            if refetch and driver == "local":
                agent = await threads.call(api.get, path("/api/agents/{}", experiment["agent"]))
                harness = await stack.enter_async_context(Harness(*own_harness(api, agent)))
            experiment, plan, scoring, slots = await threads.call(
                _claim, api, experiment, python, judge
            )
            store = HttpStore(api, threads, experiment)
            fetch = HarnessAgent(harness, store, experiment).refetch if harness else None
            scorer = await stack.enter_async_context(scoring.scorer)
            on_scored = stack.enter_context(progress(len(slots), {}))
            loop = RunLoop(store, scorer, plan.cases, Limits(CONCURRENCY, None), on_scored)
            await loop.rescore(slots, refetch=refetch, fetch=fetch)


def _sync_own_cases(api: Api, experiment: Json) -> None:
    name, _, workspace = experiment["dataset"].partition("@")
    if workspace == api.get("/api/whoami")["username"]:
        sync_own(api, Project.find(), name)


def _claim(
    api: Api, experiment: Json, python: Sequence[PythonEvaluator], judge: JudgeChoice
) -> tuple[Json, Plan, Scoring, list[Slot]]:
    check_version(api)
    experiment_id = experiment["experiment_id"]
    project, route = Project.find(), path("/api/experiments/{}", experiment_id)
    plan = Plan.read(api.get(f"{route}/plan", current=True), experiment)
    setup = experiment["setup"]
    selected = {name for case in plan.cases for name in custom_names(case.evaluators)}
    given = {getattr(each, "name", None) for each in python}
    if absent := sorted(selected.intersection(setup["python_evaluators"]) - given):
        raise Invalid(
            f"{experiment_id} was scored with Python evaluators ({', '.join(absent)}); pass them "
            f'to evaluate_experiment("{experiment_id}", evaluators=[...]) in your script'
        )
    if kept := plan.reply["kept_case_ids"]:
        shown = ", ".join(kept[:10]) + (", ..." if len(kept) > 10 else "")
        say(f"These cases keep their old evaluators, since their task has changed or gone: {shown}")
    scoring = build_scoring(
        api,
        project,
        plan.reply["agent"],
        plan.cases,
        setup["provides"],
        python,
        judge,
        setup["judge"],
    )
    body = scoring.setup | {"rescore": True, "digest": plan.reply["digest"]}
    experiment = api.post(f"{route}/claim", body)
    slots = [Slot(each["case_id"], each["repetition"]) for each in api.get(f"{route}/runs")["runs"]]
    return experiment, plan, scoring, slots
