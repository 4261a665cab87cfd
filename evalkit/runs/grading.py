"""Takes a run that has ended through settling and scoring to the server."""

import asyncio
from collections.abc import Callable, Mapping

import msgspec

from evalkit.domain.cases import Case
from evalkit.domain.errors import NotFound, TooLarge
from evalkit.domain.jsontext import Json
from evalkit.domain.runs import Run, Slot
from evalkit.domain.scores import Scored, Scores
from evalkit.evaluators import scoring
from evalkit.evaluators.subject import MAX_ARTIFACT_BYTES
from evalkit.runs import settling
from evalkit.runs.batches import Batches
from evalkit.runs.store import Store

MAX_IN_HAND = 400
"""Runs whose trajectories are in memory at once."""

_LINGER = 0.1
_MAX_READ = 4 * MAX_ARTIFACT_BYTES


class Grader:
    def __init__(
        self,
        store: Store,
        scorer: scoring.Scorer,
        cases: Mapping[str, Case],
        trace_timeout: float,
        on_scored: Callable[[Run], None],
    ) -> None:
        self.export_problem = ""
        """Why this process last lost spans."""
        self._store, self._scorer, self._cases = store, scorer, cases
        self._trace_timeout, self._on_scored = trace_timeout, on_scored
        self._readings: Batches[Run, Json] = Batches(self._read, _LINGER)
        self._scored: Batches[Run, None] = Batches(self.record, _LINGER)
        self._in_hand = asyncio.Semaphore(MAX_IN_HAND)
        self._traced: dict[Slot, Run] = {}
        self._shared: dict[str, str] = {}
        """By run id, a session that another run named too."""

    def hurry(self) -> None:
        """Stop waiting for batches to grow."""
        self._readings.hurry()
        self._scored.hurry()

    def close(self) -> None:
        self._readings.close()
        self._scored.close()

    async def grade(self, run: Run, *, read: bool = True, keep: Scores | None = None) -> None:
        """Without `read` the run's own trajectory is scored. The verdicts in `keep` stand."""
        if not (read and run.traced):
            async with self._in_hand:
                return await self._score(run, keep)
        needs = self._scorer.needs(self._cases[run.case_id].evaluators)
        unanswered = run.answer is None and run.output is None
        needed = run.status == "completed" and (needs.trajectory or unanswered)
        pause = 0.1
        if wait := settling.first_look(run, self._trace_timeout):
            await asyncio.sleep(wait)
        while True:
            async with self._in_hand:
                reading = await self._readings.call(run)
                settling.take_reading(run, reading, self.export_problem)
                patience = settling.patience(run, self._trace_timeout)
                lacking = reading["pending"] or (needed and run.missing_evidence)
                hopeless = run.run_id in self._shared or (run.stray_span and not reading["pending"])
                if not (lacking and patience) or hopeless:
                    return await self._score(run, keep)
                run.trajectory = None
            await asyncio.sleep(min(pause, patience))
            pause = min(pause * 2, 2)

    async def so_far(self, run: Run) -> Run:
        """A copy with the trajectory that the server can build now, settled or not."""
        reading = await self._readings.call(run)
        return msgspec.structs.replace(run, trajectory=reading["trajectory"])

    async def grown(self) -> list[Run]:
        """The scored runs whose spans are no longer those that they were scored on."""
        runs = list(self._traced.values())
        held = await settling.spans_held(self._store, runs)
        return [
            r for r, n in zip(runs, held, strict=True) if n > r.spans or r.run_id in self._shared
        ]

    async def record(self, runs: list[Run]) -> list[None]:
        """Return once the runs are durable."""
        try:
            reply = await self._store.record(runs)
        except TooLarge as error:
            if len(runs) > 1:
                half = len(runs) // 2
                return await self.record(runs[:half]) + await self.record(runs[half:])
            _shed(runs[0], error)
            return await self.record(runs)
        for taken in reply["taken"]:
            self._shared[taken["run_id"]] = self._shared[taken["owner_run_id"]] = taken[
                "session_id"
            ]
        return [None] * len(runs)

    async def _read(self, runs: list[Run]) -> list[Json]:
        reply = await self._store.read_sessions(runs, counts_only=False)
        return [each | {"mapping_version": reply["mapping_version"]} for each in reply["runs"]]

    async def _score(self, run: Run, keep: Scores | None) -> None:
        case = self._cases[run.case_id]
        if run.traced and run.run_id in self._shared:
            run.traced, run.trajectory = False, None
            run.missing_evidence = (
                f'another run has the session "{self._shared[run.run_id]}" too, so their spans '
                "cannot be told apart; give each run a session of its own"
            )
        earlier = run.scores or {}
        run.case_hash, run.scores = case.content_hash(), {}
        if run.status == "completed":
            run.scores = await self._scorer.score(
                case.evaluators,
                *_subject(case, run, await self._artifacts(case, run)),
                run_id=run.run_id,
                missing_evidence=run.missing_evidence,
                doubtful_seconds=run.doubtful_seconds,
                keep=keep,
            )
            _keep_judge_costs(earlier, run.scores)
        await self._scored.call(run)
        self._on_scored(run)
        self._traced.pop(run.slot, None)
        if run.traced:
            self._traced[run.slot] = msgspec.structs.replace(run, trajectory=None)

    async def _artifacts(self, case: Case, run: Run) -> list[scoring.Artifact]:
        """With the text of those that an evaluator reads, from the server's copies."""
        artifacts, room = [], _MAX_READ
        for kept in run.artifacts or []:
            artifact = msgspec.convert(kept, scoring.Artifact)
            size, needs = artifact.size or 0, self._scorer.needs(case.evaluators)
            if (
                "sha256" in kept
                and size <= MAX_ARTIFACT_BYTES
                and needs.reads_artifact(kept["path"])
            ):
                try:
                    if (room := room - size) < 0:
                        raise TooLarge(f"only {_MAX_READ >> 20} MiB of a run's artifacts are read")
                    content = await self._store.read_artifact(kept["sha256"])
                    artifact = scoring.Artifact.of(artifact.path, content)
                except (NotFound, TooLarge) as error:
                    artifact = scoring.Artifact(artifact.path, error=str(error))
            artifacts.append(artifact)
        return artifacts


def _subject(
    case: Case, run: Run, artifacts: list[scoring.Artifact]
) -> tuple[scoring.Case, scoring.Run]:
    seconds = run.duration_seconds
    files = [scoring.CaseFile(fixture.key, fixture.context) for fixture in case.fixtures]
    return (
        scoring.Case(case.id, case.input, case.expected, case.tags, files),
        scoring.Run(run.answer, run.output, run.model, run.trajectory, artifacts, seconds),
    )


def _keep_judge_costs(earlier: Scores, scores: Scores) -> None:
    """A verdict that this run has already paid for goes on showing what it cost."""
    for name, score in scores.items():
        old = earlier.get(name)
        if not (isinstance(score, Scored) and isinstance(old, Scored)):
            continue
        if score.judge and old.judge and score.judge.reused and score.reason == old.reason:
            scores[name] = msgspec.structs.replace(score, judge=old.judge)


def _shed(run: Run, error: TooLarge) -> None:
    """Drop the trajectory, or else the answer, so that the rest can be stored and say why."""
    if run.trajectory:
        run.trajectory, run.missing_evidence = None, f"its trajectory was not stored: {error}"
    elif run.answer or run.output or run.artifacts or run.workspace:
        run.answer = run.output = run.artifacts = run.workspace = None
        run.fail(f"its answer was not stored: {error}", "unreachable")
    else:
        raise error
