"""Starts, resumes or re-scores an experiment that this machine drives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from evalkit.client.api import Api
from evalkit.client.dataset_files import read_dataset
from evalkit.client.experiments import experiment_url
from evalkit.client.fixtures import fetch_fixture
from evalkit.client.project import Project
from evalkit.client.routes import path
from evalkit.client.sync import describe, sync_for_run
from evalkit.domain.cases import Case, split_reference
from evalkit.domain.errors import Conflict, Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.problems import Problems
from evalkit.domain.runs import Slot, Start
from evalkit.domain.scores import judge_usages, scores_from_json
from evalkit.domain.version import VERSION
from evalkit.runs.build import scoring_build
from evalkit.runs.git import git_state
from evalkit.runs.loop import Agent, Journal, Limits, RunLoop, check_amount
from evalkit.runs.progress import progress, say
from evalkit.runs.scorers import Scoring
from evalkit.runs.store import HttpStore


@dataclass(frozen=True)
class Request:
    """What the user asked for. When resuming, whatever is left out is as it was."""

    agent: str
    dataset: str
    limits: Limits
    split: str | None = None
    case_ids: Sequence[str] = ()
    state: str | None = None
    repetitions: int | None = None
    model: str | None = None
    resume: str | None = None
    folder: Path | None = None
    """The dataset's, if it was given as a path."""

    def __post_init__(self) -> None:
        check_amount("repetitions", self.repetitions, whole=True)

    def at(self, place: Path) -> "Request":
        """For the cases at a path: a dataset's folder, a folder within it, or a case file."""
        local = read_dataset(place, Project.find(place))
        if local.problems:
            raise Problems(local.problems)
        ids = self.case_ids or (() if local.whole else list(local.cases))
        if not (ids or local.whole):
            raise Invalid(f"{place} holds no case")
        return replace(self, dataset=local.name, folder=local.folder, case_ids=ids)

    def selection(self) -> Json:
        dataset, split = split_reference(self.dataset)
        return {
            "agent": self.agent,
            "dataset": dataset,
            "split": "/".join(filter(None, (split, self.split))),
            "case_ids": list(self.case_ids),
            "state": self.state,
        }


@dataclass(frozen=True)
class Plan:
    """What would be run. Nothing has started yet."""

    cases: list[Case]
    reply: Json
    """The server's, without the cases."""
    experiment: Json | None = None
    """The one to go on with."""

    @classmethod
    def read(cls, reply: Json, experiment: Json | None = None) -> "Plan":
        cases = msgspec.convert([each["case"] for each in reply.pop("cases")], list[Case])
        return cls(cases, reply, experiment)


@dataclass(frozen=True)
class Work:
    """What is left of an experiment."""

    missing: list[Slot]
    unsettled: list[Slot] = field(default_factory=list)
    outcomes: dict[Slot, str] = field(default_factory=dict)
    spent: float = 0
    starts: list[Start] = field(default_factory=list)
    """The runs on a harness that have to be followed, in place of new ones."""
    had_doubt: bool = False
    """An incomplete run had time that may not have been its own."""

    @classmethod
    def of(cls, cases: Sequence[Case], repetitions: int, results: Sequence[Json]) -> "Work":
        """A first repetition of every case comes first, so a run cut short covers the most."""
        hashes = {case.id: case.content_hash() for case in cases} if results else {}
        recorded = {Slot(each["case_id"], each["repetition"]): each for each in results}
        # A run has another version's hash if scoring the experiment again was cut short.
        outcomes = {
            slot: each["outcome"]
            for slot, each in recorded.items()
            if each["outcome"] != "incomplete" and each["case_hash"] == hashes[slot.case_id]
        }
        slots = (Slot(case.id, n + 1) for n in range(repetitions) for case in cases)
        judging = (judge_usages(scores_from_json(each["scores"] or {})) for each in results)
        spent = sum(usage.cost_usd or 0 for usages in judging for usage in usages)
        return cls(
            missing=[slot for slot in slots if slot not in recorded],
            unsettled=[slot for slot in recorded if slot not in outcomes],
            outcomes=outcomes,
            had_doubt=any(r["outcome"] == "incomplete" and r["doubtful_seconds"] for r in results),
            spent=spent + sum(each["cost_usd"] or 0 for each in results),
        )

    def after(self, noted: Sequence[Json], results: Sequence[Json]) -> "Work":
        """Given what earlier attempts started. Runs that may still be going come first, and one
        that has been scored is not made again until someone resumes, which forgets its start.
        """
        recorded = {Slot(each["case_id"], each["repetition"]): each for each in results}
        live, unscored, scored = [], [], set()
        for start in msgspec.convert(noted, list[Start]):
            result = recorded.get(start.slot)
            if result and not result["outcome"]:
                unscored.append(start)
            elif result and result["run_id"] in (start.key, start.run_id):
                scored.add(start.slot)
            else:
                live.append(start)
        first = dict.fromkeys(start.slot for start in live if start.slot not in self.outcomes)
        return replace(
            self,
            missing=list(first | dict.fromkeys(self.missing)),
            unsettled=[s for s in self.unsettled if s not in first and s not in scored],
            starts=live + unscored,
        )


def check_version(api: Api) -> None:
    """Runs are scored here, so another version could score them differently."""
    release = api.get("/api/cli")
    ours, theirs = VERSION, release["version"]
    if ours == theirs:
        ours, theirs = f"{ours} ({scoring_build()})", f"{theirs} ({release['scoring_build']})"
    if ours != theirs:
        raise Conflict(
            f"this is evalkit {ours} and the server runs {theirs}, but they must match to run "
            "an experiment from this machine; run `evalkit update`"
        )


def sync_own(api: Api, project: Project, dataset: str, folder: Path | None = None) -> None:
    for changes in sync_for_run(api, project, dataset, say, folder):
        if changes["added"] or changes["changed"] or changes["pruned"]:
            say(f"Synced {describe(changes)}")


def plan_run(api: Api, project: Project, request: Request) -> Plan:
    if request.resume:
        return _plan_resume(api, request)
    sync_own(api, project, request.dataset, request.folder)
    plan = Plan.read(api.post("/api/experiment-plans", request.selection()))
    if states := plan.reply["states"]:
        say("Review states: " + ", ".join(f"{count:,} {name}" for name, count in states.items()))
    return plan


def _plan_resume(api: Api, request: Request) -> Plan:
    if not isinstance(request.resume, str):
        raise Invalid("resume takes an experiment's id; see `evalkit experiments list`")
    route = path("/api/experiments/{}", request.resume)
    experiment, selection = api.get(route), request.selection()
    asked = {
        "agent": api.get(path("/api/agents/{}", request.agent))["ref"],
        "dataset": api.get(path("/api/datasets/{}", selection["dataset"]))["ref"],
        "split": selection["split"],
        "repetitions": request.repetitions,
        "model": request.model,
    }
    for name, value in asked.items():
        if value and value != (used := (experiment | experiment["setup"])[name]):
            raise Invalid(
                f"{request.resume} ran with {name} {used or None!r}, not {value!r}; resume it as "
                "it was, or start a new experiment"
            )
    plan = Plan.read(api.get(f"{route}/plan"), experiment)
    if request.case_ids and not {case.id for case in plan.cases} <= set(request.case_ids):
        raise Invalid(f"{request.resume} has other cases; resume it without choosing any")
    began, now = experiment["setup"]["git_commit"], git_state().get("git_commit")
    if began and now and began != now:
        say(f"warning: {request.resume} began at commit {began[:12]}, and this is {now[:12]}")
    return plan


def fetch_fixtures(api: Api, cases: Sequence[Case]) -> dict[str, Path]:
    """By sha256. They are fetched first, so that no run's time or outcome depends on it."""
    wanted = {fixture.sha256: fixture for case in cases for fixture in case.fixtures}
    return {sha256: fetch_fixture(api, fixture) for sha256, fixture in wanted.items()}


def start(
    api: Api,
    request: Request,
    plan: Plan,
    scoring: Scoring,
    driver: str,
    provides: Mapping[str, bool],
    accepts: Mapping[str, bool] | None = None,
) -> tuple[Json, Work]:
    """Create the experiment, or take over the one to resume."""
    results = []
    if plan.experiment:
        route = path("/api/experiments/{}", plan.experiment["experiment_id"])
        experiment = api.post(f"{route}/claim", scoring.setup)
        results = api.get(f"{route}/runs")["runs"]
    else:
        setup = {
            "driver": driver,
            "repetitions": request.repetitions or 1,
            "model": request.model,
            "provides": provides,
            "accepts": accepts,
            "concurrency": request.limits.concurrency,
            "timeout": request.limits.timeout,
            "max_cost": request.limits.max_cost,
        }
        body = {"selection": request.selection(), "digest": plan.reply["digest"]}
        experiment = api.post(
            "/api/experiments", body | {"setup": setup | scoring.setup | git_state()}
        )
    work = Work.of(plan.cases, experiment["setup"]["repetitions"], results)
    if plan.experiment and driver == "local":
        work = work.after(api.get(f"{route}/starts")["starts"], results)
    count = len(work.missing) + len(work.unsettled)
    say(
        f"{'Resuming' if plan.experiment else 'Running'} {count:,} run{'s' * (count != 1)} of "
        f"{experiment['agent']}: {experiment_url(api, experiment['experiment_id'])}"
    )
    return experiment, work


async def drive(
    store: HttpStore,
    plan: Plan,
    scoring: Scoring,
    limits: Limits,
    agent: Agent,
    work: Work,
    journal: Journal | None = None,
) -> str:
    """Run what is left, showing progress. Returns why it stopped early."""
    total = len(work.missing) + len(work.unsettled) + len(work.outcomes)
    async with scoring.scorer as scorer:
        with progress(total, work.outcomes) as on_scored:
            loop = RunLoop(store, scorer, plan.cases, limits, on_scored, journal)
            return await loop.run(agent, work.missing, work.unsettled, work.spent)
