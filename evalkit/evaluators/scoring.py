"""Scoring one run of one case. SDK, local and server runs all come through here."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

from msgspec.structs import replace

from evalkit.domain import jsontext, trajectories
from evalkit.domain.errors import EvalkitError, Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.names import suggestion
from evalkit.domain.runs import known_seconds
from evalkit.domain.scores import Errored, Missing, Score, Scored, Scores, Skipped
from evalkit.domain.transcript import shorten
from evalkit.evaluators import answers, artifacts, budgets, judged, tools
from evalkit.evaluators.config import uses_expected
from evalkit.evaluators.custom import PythonEvaluator, RemoteEvaluator
from evalkit.evaluators.definitions import listed, spelt_out
from evalkit.evaluators.judge import Judge
from evalkit.evaluators.subject import Artifact, Case, CaseFile, Run

__all__ = [
    "Artifact",
    "Case",
    "CaseFile",
    "Needs",
    "Run",
    "Scorer",
    "needs_judge",
    "unlike_evaluators",
]

MAX_REASON = 8_000
"""Characters kept of a reason or a raw reply."""

_CUT = "The exporter dropped or cut parts of this trace; `evalkit traces check` names the limit."
_TRAJECTORY = frozenset({"trajectory"})
_NEEDS = {
    **dict.fromkeys(tools.CHECKS, _TRAJECTORY),
    **dict.fromkeys(("budget.steps", "budget.tokens", "budget.cost"), _TRAJECTORY),
    **dict.fromkeys(("groundedness", "trajectory"), _TRAJECTORY),
    "artifact_exists": frozenset({"artifacts"}),
    "artifact_content": frozenset({"artifacts", "workspace"}),
}


class Needs(NamedTuple):
    """What scoring a case takes, without the evaluators that this agent makes us skip."""

    judge: bool
    trajectory: bool
    """Without it the run is incomplete."""
    may_read_trajectory: bool
    """Also true for custom evaluators that declare no need, and are called with or without it."""
    artifacts: tuple[str, ...]
    """Patterns of the artifacts whose content is read."""

    def reads_artifact(self, path: str) -> bool:
        return any(artifacts.is_named(path, pattern) for pattern in self.artifacts)


class _Selected(NamedTuple):
    name: str
    options: Any
    is_custom: bool = False


def _selected(config: Json) -> Iterator[_Selected]:
    for name, options in config.items():
        if options is False:
            continue
        if name == "budget":
            yield from (_Selected(f"budget.{kind}", limit) for kind, limit in options.items())
        elif name == "custom":
            for entry in (spelt_out(each, "name") for each in listed(options)):
                yield _Selected(entry["name"], entry.get("threshold"), is_custom=True)
        else:
            yield _Selected(name, options)


def unlike_evaluators(first: Json, second: Json) -> set[str]:
    """By the names of their scores, those that two configs do not ask for in the same way."""
    one, other = (
        {(each.name, jsontext.dumps(each.options, sort_keys=True)) for each in _selected(config)}
        for config in (first, second)
    )
    return {name for name, _ in one ^ other}


def needs_judge(config: Json, provides: Mapping[str, bool]) -> bool:
    """For deciding, before there is a Scorer, whether to find a judge and its key."""
    return Scorer(provides).needs(config).judge


class Scorer:
    """Scores the runs of one agent, on one event loop. Closing it closes the judge and remotes.

    `provides` holds the agent's capabilities, as the Harness API names them; `trajectory` is true
    for a traced agent too. A Python evaluator wins over a remote one of the same name.
    """

    def __init__(
        self,
        provides: Mapping[str, bool],
        *,
        python: Iterable[PythonEvaluator] = (),
        remote: Iterable[RemoteEvaluator] = (),
        judge: Judge | None = None,
    ) -> None:
        self._provided = {name for name, given in provides.items() if given}
        self._judge = judge
        self._remote = list(remote)
        self._custom: dict[str, PythonEvaluator | RemoteEvaluator] = {}
        for each in python:
            if not isinstance(each, PythonEvaluator):
                name = getattr(each, "__name__", each)
                raise Invalid(f"{name} is not an evaluator; decorate it with @evaluator")
            if self._custom.setdefault(each.name, each) is not each:
                raise Invalid(f'two evaluators are named "{each.name}"')
        self._custom = {each.name: each for each in self._remote} | self._custom

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        for each in self._remote:
            await each.aclose()
        if self._judge:
            await self._judge.aclose()

    def needs(self, config: Json) -> Needs:
        live = [each for each in _selected(config) if self._needs_of(each) <= self._provided]
        has_custom = any(each.is_custom for each in live)
        trajectory = any("trajectory" in self._needs_of(each) for each in live)
        paths = [
            checks["path"]
            for each in live
            if each.name == "artifact_content"
            for checks in listed(each.options)
        ]
        return Needs(
            judge=any(each.name in judged.NAMES for each in live),
            trajectory=trajectory,
            may_read_trajectory=trajectory or (has_custom and "trajectory" in self._provided),
            artifacts=("*",) if has_custom and "workspace" in self._provided else tuple(paths),
        )

    async def score(
        self,
        config: Json,
        case: Case,
        run: Run,
        *,
        run_id: str = "",
        missing_evidence: str = "",
        doubtful_seconds: float = 0,
        keep: Scores | None = None,
    ) -> Scores:
        """Score a run by a config that `check_evaluators` accepts. No evaluator's fault is raised.

        `missing_evidence` says why the trajectory is absent or cannot be relied on. The verdicts
        in `keep` stand, so that only evaluators that errored or lacked evidence run again.
        `run_id` marks the judge's cached verdicts as this run's.
        """
        facts = _Facts(case, run, run_id, missing_evidence, doubtful_seconds)
        scores: Scores = {}
        pending: dict[str, Awaitable[Score]] = {}
        for each in _selected(config):
            kept = keep.get(each.name) if keep else None
            result = kept if isinstance(kept, Scored) else self._start(each, facts)
            if isinstance(result, Scored | Skipped | Errored | Missing):
                scores[each.name] = result
            else:
                scores[each.name], pending[each.name] = Missing("not finished"), result
        if pending:
            results = await asyncio.gather(*(_finish(*each) for each in pending.items()))
            scores.update(zip(pending, results, strict=True))
        if run.trajectory and trajectories.extra(run.trajectory, "truncated"):
            scores = {e.name: _on_cut_trace(e, scores[e.name]) for e in _selected(config)}
        return {name: _bounded(score) for name, score in scores.items()}

    def _needs_of(self, each: _Selected) -> frozenset[str]:
        if each.is_custom:
            return self._custom[each.name].needs if each.name in self._custom else frozenset()
        return _NEEDS.get(each.name, frozenset())

    def _start(self, each: _Selected, facts: "_Facts") -> Score | Awaitable[Score]:
        needs = self._needs_of(each)
        provided = self._provided | _TRAJECTORY if facts.run.trajectory else self._provided
        if lacking := needs - provided:
            return Skipped(f"the agent provides no {' or '.join(sorted(lacking))}")
        try:
            if "trajectory" in needs and (gap := facts.trajectory_gap(each.name)):
                return Missing(gap)
            if each.is_custom:
                return self._start_custom(each, facts)
            return self._start_built_in(each.name, each.options, facts)
        except Exception as error:
            return _broke(each.name, error)

    def _start_custom(self, each: _Selected, facts: "_Facts") -> Score | Awaitable[Score]:
        if each.name not in self._custom:
            mend = suggestion(each.name, self._custom)
            return Errored(f'there is no Python or remote evaluator "{each.name}"{mend}')
        run = facts.run
        if run.answer is None and run.output is None and not facts.trajectory_gap("answer"):
            run = replace(run, answer=facts.answer)
        if seconds := run.duration_seconds:
            run = replace(run, duration_seconds=known_seconds(seconds, facts.doubtful_seconds))
        if run.trajectory and facts.missing_evidence:
            # It could not tell part of a trajectory from the whole, and would pass on what is lost.
            run = replace(run, trajectory=None)
            if isinstance(custom := self._custom[each.name], PythonEvaluator):
                return custom.evaluate(facts.case, run, each.options, facts.missing_evidence)
        return self._custom[each.name].evaluate(facts.case, run, each.options)

    def _start_built_in(self, name: str, options: Any, facts: "_Facts") -> Score | Awaitable[Score]:
        case, run = facts.case, facts.run
        if name in tools.CHECKS:
            return tools.CHECKS[name](options, facts.tool_calls)
        if name == "budget.seconds":
            return budgets.time_budget(options, run.duration_seconds, facts.doubtful_seconds)
        if name.startswith("budget.") and run.trajectory:
            return budgets.trajectory_budget(name.removeprefix("budget."), options, run.trajectory)
        if name == "artifact_exists":
            return artifacts.artifact_exists(options, run.artifacts)
        if name == "artifact_content":
            return artifacts.artifact_content(options, run.artifacts)
        if case.expected is None and uses_expected(name, options):
            return Errored(f'{name} needs the case to have an "expected"')
        is_unanswered = run.answer is None and run.output is None
        if (
            is_unanswered
            and "trajectory" in self._provided
            and (gap := facts.trajectory_gap("answer"))
        ):
            return Missing(f"the run returned no answer, and {gap}")
        if is_unanswered and name == "not_contains" and not facts.answer:
            return Missing("the run returned no answer to look in")
        if name in answers.CHECKS:
            content = answers.Content("the answer", facts.answer, run.output, case.expected)
            return answers.CHECKS[name](options, content)
        if self._judge is None:
            return Errored("there is no judge; an admin sets one with `evalkit judge-default set`")
        return judged.judged(name, options, case, run, facts.answer, self._judge, facts.run_id)


class _Facts:
    """What several evaluators want of one run, worked out at most once."""

    def __init__(
        self, case: Case, run: Run, run_id: str, missing_evidence: str, doubtful_seconds: float
    ) -> None:
        self.case, self.run, self.run_id = case, run, run_id
        self.doubtful_seconds = doubtful_seconds
        self.missing_evidence = missing_evidence

    @cached_property
    def tool_calls(self) -> list[trajectories.ToolCall]:
        return trajectories.tool_calls(self.run.trajectory) if self.run.trajectory else []

    @cached_property
    def answer(self) -> str:
        """A run with no answer is judged by its output, or else by its trajectory's last words."""
        run = self.run
        if run.answer is None and run.output is None and run.trajectory:
            return trajectories.final_answer(run.trajectory) or ""
        return run.answer or jsontext.as_text(run.output)

    def trajectory_gap(self, reader: str) -> str:
        """Why `reader` cannot rely on the trajectory; empty when it can."""
        trajectory = self.run.trajectory
        if self.missing_evidence or not trajectory:
            return self.missing_evidence or "the run has no trajectory"
        if not any(trajectories.agent_steps(trajectory)):
            return "the trajectory shows nothing that the agent did"
        if trajectories.extra(trajectory, "content_captured") is False:
            # Calls are then known only from tool spans, so seeing none proves nothing.
            is_blind = reader in tools.CHECKS and not self.tool_calls
            if is_blind or reader in ("answer", *judged.NAMES):
                return "the trace holds no message content; turn on content capture"
        return ""


def _broke(name: str, error: Exception) -> Errored:
    if isinstance(error, EvalkitError):
        return Errored(str(error))
    return Errored(f"{name} could not be run: {type(error).__name__}: {error}")


async def _finish(name: str, result: Awaitable[Score]) -> Score:
    try:
        return await result
    except Exception as error:
        return _broke(name, error)


def _on_cut_trace(each: _Selected, score: Score) -> Score:
    if (
        _NEEDS.get(each.name) != _TRAJECTORY
        or not isinstance(score, Scored)
        or _CUT in score.reason
    ):
        return score
    if score.passed and tools.passes_on_absence(each.name, each.options):
        return Missing(f"the call that would fail it may be among what is lost. {_CUT}")
    return replace(score, reason=f"{score.reason}\n{_CUT}")


def _bounded(score: Score) -> Score:
    if isinstance(score, Errored):
        score = replace(score, raw_reply=shorten(score.raw_reply, MAX_REASON))
    if len(score.reason) > MAX_REASON:
        return replace(score, reason=shorten(score.reason, MAX_REASON))
    return score
