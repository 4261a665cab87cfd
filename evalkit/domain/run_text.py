"""A run's trajectory, answer and scores, for people to read."""

from evalkit.domain.runs import Run
from evalkit.domain.scores import Scored, Scores
from evalkit.domain.terminal import printable
from evalkit.domain.transcript import shorten, transcript


def run_text(run: Run, width: int | None = None) -> str:
    """Each message is cut openly to `width` characters."""
    lines = [transcript(run.trajectory, width=width) if run.trajectory else "No trajectory.", ""]
    if run.missing_evidence:
        lines.append(f"Trajectory evaluators cannot rely on it: {run.missing_evidence}")
    if run.answer is not None:
        lines.append(f"Answer: {shorten(run.answer, width)}")
    if run.error:
        lines.append(f"Error: {run.error}")
    lines += score_lines(run.scores or {})
    return printable("\n".join([*lines, f"Outcome: {run.outcome}"]))


def score_lines(scores: Scores) -> list[str]:
    lines = []
    for name, score in scores.items():
        verdict = type(score).__name__.lower()
        if isinstance(score, Scored):
            verdict = "passed" if score.passed else "failed"
        lines.append("\n    ".join(f"{name} {verdict}: {score.reason}".splitlines()))
    return lines
