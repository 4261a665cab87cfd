"""Scores an experiment's recorded runs again from this machine, without running the agent."""

from collections.abc import Sequence
from contextlib import closing

from evalkit.client.api import Api
from evalkit.client.project import Project
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.runs import Slot
from evalkit.evaluators.config import custom_names
from evalkit.evaluators.custom import PythonEvaluator
from evalkit.runs.launch import Plan, check_version, sync_own
from evalkit.runs.loop import Limits, RunLoop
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
        experiment, plan, scoring, slots = await threads.call(
            _claim, api, experiment_id, python, judge
        )
        store = HttpStore(api, threads, experiment)
        async with scoring.scorer as scorer:
            with progress(len(slots), {}) as on_scored:
                loop = RunLoop(store, scorer, plan.cases, Limits(1, None), on_scored)
                await loop.rescore(slots, refetch=refetch)


def _claim(
    api: Api, experiment_id: str, python: Sequence[PythonEvaluator], judge: JudgeChoice
) -> tuple[Json, Plan, Scoring, list[Slot]]:
    check_version(api)
    project, route = Project.find(), path("/api/experiments/{}", experiment_id)
    experiment = api.get(route)
    name, _, workspace = experiment["dataset"].partition("@")
    if workspace == api.get("/api/whoami")["username"]:
        sync_own(api, project, name)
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
