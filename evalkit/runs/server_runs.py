"""Asks the server to drive an experiment, and watches it."""

import time
from collections import Counter

from evalkit.client.api import Api
from evalkit.client.experiments import experiment_url
from evalkit.client.project import Project
from evalkit.client.routes import path
from evalkit.domain.errors import Conflict, Unavailable
from evalkit.domain.jsontext import Json
from evalkit.runs import launch
from evalkit.runs.git import git_state
from evalkit.runs.progress import meter, say
from evalkit.runs.scorers import JudgeChoice

_OUTAGE_SECONDS = 300
"""For which a server that does not answer is waited for. Its run outlasts a restart."""


def start(api: Api, request: launch.Request, judge: JudgeChoice) -> Json:
    plan, limits = launch.plan_run(api, Project.find(), request), request.limits
    options = {name: getattr(limits, name) for name in ("concurrency", "timeout", "max_cost")}
    body: Json = {"options": options | {"judge": judge._asdict()}}
    if plan.experiment:
        route = path("/api/server-runs/{}/resume", request.resume)
    else:
        route = "/api/server-runs"
        body |= {"selection": request.selection(), "repetitions": request.repetitions}
        body |= {"model": request.model} | git_state()
    experiment: Json = api.post(route, body)
    say(
        f"The server is {'resuming' if plan.experiment else 'running'} {experiment['agent']} on "
        f"{experiment['dataset']}: {experiment_url(api, experiment['experiment_id'])}"
    )
    return experiment


def evaluate(api: Api, experiment_id: str, judge: JudgeChoice, refetch: bool) -> None:
    body = {"judge": judge._asdict(), "refetch_trajectories": refetch}
    ended = wait(api, api.post(path("/api/server-runs/{}/evaluate", experiment_id), body))
    if ended["stop_reason"] and not ended["pending"]:
        raise Conflict(f"{experiment_id} was not scored again in full: {ended['stop_reason']}")


def wait(api: Api, experiment: Json) -> Json:
    """The experiment, once it is no longer running."""
    id, total = experiment["experiment_id"], experiment["planned_runs"]
    began = heard = time.monotonic()
    try:
        with meter(total) as show:
            while experiment["status"] == "running":
                time.sleep(min(0.05 + (time.monotonic() - began) / 40, 2))
                try:
                    experiment = api.get(path("/api/experiments/{}", id))
                except Unavailable:
                    if time.monotonic() - heard > _OUTAGE_SECONDS:
                        raise
                else:
                    heard = time.monotonic()
                    show(total - experiment["pending"], Counter(experiment["outcomes"]))
    except KeyboardInterrupt:
        say(f"The server goes on; see `evalkit status {id}` or `evalkit experiments cancel {id}`.")
        raise
    return experiment
