"""`run_experiment` and `evaluate_experiment`."""

import asyncio
import sys
import warnings
from collections.abc import Callable, Coroutine, Iterable
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec

from evalkit.client.api import Api
from evalkit.client.experiments import read_scorecard, run_url
from evalkit.client.project import Project
from evalkit.client.routes import path
from evalkit.domain import run_marks, scorecards
from evalkit.domain.errors import Conflict, EvalkitError, Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.run_text import run_text
from evalkit.domain.runs import Slot
from evalkit.domain.scorecard_text import status_text
from evalkit.domain.terminal import counted
from evalkit.evaluators.custom import PythonEvaluator
from evalkit.runs import launch
from evalkit.runs.dry_run import DryRunStore
from evalkit.runs.launch import Plan, Request, Work
from evalkit.runs.loop import CONCURRENCY, TIMEOUT, Interrupted, Limits
from evalkit.runs.progress import say
from evalkit.runs.rescore import rescore
from evalkit.runs.scorers import JudgeChoice, Scoring, build_scoring
from evalkit.runs.settling import TRACE_TIMEOUT
from evalkit.runs.store import HttpStore
from evalkit.runs.threads import Threads
from evalkit.sdk._binding import Task
from evalkit.sdk._journal import FileJournal
from evalkit.sdk._loop_time import Overlap, Turns, timing_turns
from evalkit.sdk._results import ExperimentResult
from evalkit.sdk._task_agent import TaskAgent

if TYPE_CHECKING:
    from evalkit.sdk._run_spans import RunSpans

P = ParamSpec("P")
_AgentFor = Callable[[Json | None], TaskAgent]
"""From the experiment, or None in a dry run."""


async def arun_experiment(
    dataset: str | Path,
    agent: str,
    task: Callable[..., Any],
    evaluators: PythonEvaluator | Iterable[PythonEvaluator] = (),
    *,
    case_ids: Iterable[str] | None = None,
    split: str | None = None,
    state: str | None = None,
    repetitions: int | None = None,
    model: str | None = None,
    resume: str | None = None,
    dry_run: bool = False,
    concurrency: int | None = None,
    timeout: float | None = TIMEOUT,
    max_cost: float | None = None,
    trace_timeout: float = TRACE_TIMEOUT,
    judge_model: str | None = None,
    judge_base_url: str | None = None,
    judge_effort: str | None = None,
) -> ExperimentResult:
    """Call `task` once for each case and repetition, and score and record each run.

    `dataset` is a name, or the `Path` of a dataset's folder, a folder within it or a case file.

    The task's parameters bind by name from `input`, `files`, `model` and `metadata`. It returns a
    string (the answer), a dict (the output) or a `RunResult`. Up to `concurrency` calls overlap:
    by default 10 of an async task, on this event loop, and 1 of a sync task, on another thread.

    `timeout` is in seconds, for cases that set none. No new run starts once the agent and the
    judge have spent `max_cost` US dollars. `trace_timeout` is how long a run waits for another
    process's spans. `resume` takes an experiment's id, and runs only what has no verdict.
    `dry_run` runs one case, records nothing, and prints what the server made of its spans.
    """
    bound = Task(task)
    if model and not bound.takes("model"):
        message = f'model="{model}" cannot reach the agent: the task has no `model` parameter'
        warnings.warn(message, stacklevel=2)
    if dry_run and resume:
        raise Invalid("a dry run has no experiment to resume; pass dry_run or resume, not both")
    ids = [case_ids] if isinstance(case_ids, str) else list(case_ids or ())
    if case_ids is not None and not ids:
        raise Invalid("case_ids is empty; leave it out to run every case")
    overlap = Overlap() if concurrency is None and bound.is_async else None
    if concurrency is None:
        # Many sync agents break on threads, and their crashes would be scored as their own.
        concurrency = CONCURRENCY if bound.is_async else 1
    limits = Limits(concurrency, timeout, max_cost, trace_timeout)
    request = Request(agent, str(dataset), limits, split, ids, state, repetitions, model, resume)
    if isinstance(dataset, Path):
        request = request.at(dataset)
    judge = JudgeChoice(judge_model, judge_base_url, judge_effort)
    with Api() as api, closing(Threads()) as threads, closing(Threads()) as task_threads:
        ready = await threads.call(
            _prepare, api, request, bound, _listed(evaluators), judge, dry_run
        )
        with ready.spans.watching() if ready.spans else nullcontext(), timing_turns() as turns:
            agent_for = partial(ready.task_agent, threads, task_threads, turns, overlap)
            result = await (_dry_run if dry_run else _run)(api, threads, agent_for, ready)
    _advise(ready, result, overlap)
    return result


async def aevaluate_experiment(
    experiment_id: str,
    evaluators: PythonEvaluator | Iterable[PythonEvaluator] = (),
    *,
    refetch_trajectories: bool = False,
    judge_model: str | None = None,
    judge_base_url: str | None = None,
    judge_effort: str | None = None,
) -> ExperimentResult:
    """Score an experiment's runs again without running the agent. Earlier scores are kept.

    Cases whose input and fixtures are unchanged use their current evaluators.
    `refetch_trajectories` reads the runs' spans again, with the agent's current mapping.
    """
    judge = JudgeChoice(judge_model, judge_base_url, judge_effort)
    with Api() as api:
        await rescore(api, experiment_id, _listed(evaluators), judge, refetch=refetch_trajectories)
        return _report(await asyncio.to_thread(read_scorecard, api, experiment_id))


def _listed(evaluators: PythonEvaluator | Iterable[PythonEvaluator]) -> list[PythonEvaluator]:
    return list(evaluators) if isinstance(evaluators, Iterable) else [evaluators]


def _blocking(
    function: Callable[P, Coroutine[Any, Any, ExperimentResult]],
) -> Callable[P, ExperimentResult]:
    name = function.__name__.removeprefix("a")

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> ExperimentResult:
        if asyncio._get_running_loop():
            raise Invalid(
                f"{name} cannot run inside an event loop, such as a notebook's; "
                f"use `await a{name}(...)`"
            )
        # With its own factory the runner leaves the thread's current loop as the user set it.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            try:
                return runner.run(function(*args, **kwargs))
            except (EvalkitError, KeyboardInterrupt) as error:
                # The message says it all; evalkit's own frames would bury it.
                raise error.with_traceback(None) from None

    call.__name__ = call.__qualname__ = name
    return call


run_experiment = _blocking(arun_experiment)
evaluate_experiment = _blocking(aevaluate_experiment)


@dataclass(frozen=True)
class _Ready:
    """Everything that could refuse has been checked."""

    request: Request
    task: Task
    agent: Json
    provides: dict[str, bool]
    plan: Plan
    scoring: Scoring
    fixtures: dict[str, Path]
    spans: "RunSpans | None"

    def task_agent(
        self,
        threads: Threads,
        task_threads: Threads,
        turns: Turns,
        overlap: Overlap | None,
        experiment: Json | None,
    ) -> TaskAgent:
        return TaskAgent(
            self.task,
            threads,
            task_threads,
            experiment_id=experiment["experiment_id"] if experiment else None,
            model=experiment["setup"]["model"] if experiment else self.request.model,
            fixtures=self.fixtures,
            traced=(experiment or self.agent)["trajectory_source"] == "otel",
            has_tokens=self.plan.reply["agent_has_tokens"],
            spans=self.spans,
            turns=turns,
            overlap=overlap,
        )


def _prepare(
    api: Api,
    request: Request,
    task: Task,
    evaluators: list[PythonEvaluator],
    judge: JudgeChoice,
    dry_run: bool,
) -> _Ready:
    launch.check_version(api)
    agent = api.get(path("/api/agents/{}", request.agent))
    if agent["harness_url"]:
        raise Conflict(
            f'agent "{agent["ref"]}" has a Harness API, so evalkit drives it; run '
            f"`evalkit run {request.dataset} --agent {request.agent}`"
        )
    project = Project.find(request.folder)
    plan = launch.plan_run(api, project, request)
    if dry_run:
        plan = replace(plan, cases=plan.cases[:1])
    earlier = plan.experiment["setup"] if plan.experiment else {}
    provides = earlier.get("provides") or agent["provides"] | {"trajectory": True}
    scoring = build_scoring(
        api, project, agent["ref"], plan.cases, provides, evaluators, judge, earlier.get("judge")
    )
    fixtures = launch.fetch_fixtures(api, plan.cases) if task.takes("files") else {}
    spans = _run_spans(api, agent, run_marks.DRY_RUN if dry_run else run_marks.EVAL)
    return _Ready(request, task, agent, provides, plan, scoring, fixtures, spans)


def _run_spans(api: Api, agent: Json, source: str) -> "RunSpans | None":
    if agent["trajectory_source"] != "otel":
        return None
    try:
        from evalkit.sdk._run_spans import RunSpans
    except ModuleNotFoundError:  # The otel extra is not installed.
        return None
    return RunSpans(api.login, agent["ref"], api.get("/api/whoami")["username"], source)


async def _run(api: Api, threads: Threads, agent_for: _AgentFor, ready: _Ready) -> ExperimentResult:
    request, plan = ready.request, ready.plan
    experiment, work = await threads.call(
        launch.start, api, request, plan, ready.scoring, "sdk", ready.provides
    )
    id, agent = experiment["experiment_id"], agent_for(experiment)
    store, journal = HttpStore(api, threads, experiment), FileJournal(experiment, ready.spans)
    if agent.overlap and work.had_doubt:
        agent.overlap.has_ended = True  # Or the same runs would hold each other up again.
    ended = False
    try:
        work = await threads.call(journal.replay, api, work)
        await launch.drive(store, plan, ready.scoring, request.limits, agent, work, journal)
        ended = True
    except (Interrupted, asyncio.CancelledError, EvalkitError) as error:
        say(f'Stopped. Finished runs are kept; to go on, pass resume="{id}" to run_experiment.')
        if isinstance(error, Interrupted):
            raise KeyboardInterrupt from None
        raise
    finally:
        journal.close(all_stored=ended)
    return _report(await threads.call(read_scorecard, api, id))


async def _dry_run(
    api: Api, threads: Threads, agent_for: _AgentFor, ready: _Ready
) -> ExperimentResult:
    ref, [case] = ready.agent["ref"], ready.plan.cases
    store, work = DryRunStore(api, threads, ref), Work([Slot(case.id, 1)])
    agent = agent_for(None)
    try:
        await launch.drive(store, ready.plan, ready.scoring, ready.request.limits, agent, work)
    except Interrupted:
        raise KeyboardInterrupt from None
    run = store.runs[-1]
    report = (
        f'Dry run of "{case.id}": {counted(run.spans, "span")} in {" and ".join(run.session_ids)}'
    )
    report += f"\n\n{run_text(run, width=400)}"
    if run.traced:
        report += (
            f"\nTo see how each span was read: evalkit traces check {ref} {run.session_ids[-1]}"
        )
    say(report)
    totals = scorecards.totals([(case.id, run.outcome)])
    card = {"run": run.to_json(), "report": report}
    return ExperimentResult(None, run_url(api, ref, run.run_id), scorecard=card, **totals)


def _report(card: Json) -> ExperimentResult:
    """A notebook shows the result itself as a table."""
    result = ExperimentResult.of(card)
    say(status_text(card) if "ipykernel" in sys.modules else f"\n{result}")
    return result


def _advise(ready: _Ready, result: ExperimentResult, overlap: Overlap | None) -> None:
    spans, name = ready.spans, ready.request.agent
    if spans and spans.lost:
        say(f"error: {counted(spans.lost, 'span')} did not reach the server: {spans.flush()}")
    elif result.outcomes["incomplete"] and not (spans and spans.is_connected):
        say(f'If the agent runs in this process, call tracing.register(agent="{name}") first.')
    usage, latency = result.scorecard.get("usage"), result.scorecard.get("latency")
    if latency and latency["median"] > 1 and ready.request.limits.concurrency == 1:
        say("Runs went one at a time. If the task is safe to overlap, pass concurrency=10.")
    if overlap and overlap.has_ended:
        say(
            "The task blocks the event loop, so its later runs went one at a time. To overlap "
            "them, put its blocking calls in asyncio.to_thread."
        )
    if ready.request.limits.max_cost and usage and usage["unpriced"]:
        say(f"warning: max_cost could not count {usage['unpriced']:,} runs whose cost is unknown")
