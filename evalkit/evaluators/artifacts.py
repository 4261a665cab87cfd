"""Evaluators of the files that a run reports."""

import posixpath
from typing import Any

from evalkit.domain.scores import Missing, Score, Scored, verdict
from evalkit.domain.terminal import one_line
from evalkit.evaluators import answers
from evalkit.evaluators.definitions import listed
from evalkit.evaluators.subject import MAX_ARTIFACT_BYTES, Artifact
from evalkit.evaluators.tools import matches


def is_named(path: str, pattern: str) -> bool:
    return matches(posixpath.normpath(path), posixpath.normpath(pattern))


def _absent(patterns: list[str], artifacts: list[Artifact]) -> str:
    reported = one_line(", ".join(each.path for each in artifacts), 200) or "none"
    return f"no artifact {', '.join(patterns)}; the run reported {reported}"


def artifact_exists(options: Any, artifacts: list[Artifact]) -> Score:
    patterns = listed(options)
    absent = [p for p in patterns if not any(is_named(each.path, p) for each in artifacts)]
    if absent:
        return Scored(1 - len(absent) / len(patterns), False, _absent(absent, artifacts))
    return verdict(True, f"the run reported {', '.join(patterns)}")


def artifact_content(options: Any, artifacts: list[Artifact]) -> Score:
    """Every file that a path names must pass."""
    results: list[Score] = []
    for checks in listed(options):
        named = [each for each in artifacts if is_named(each.path, checks["path"])]
        if not named:
            results.append(verdict(False, _absent([checks["path"]], artifacts)))
        for artifact in named:
            results += _check_file(checks, artifact)
    scored = [result for result in results if isinstance(result, Scored)]
    failed = [result for result in scored if not result.passed]
    if not failed and len(scored) < len(results):
        return next(result for result in results if not isinstance(result, Scored))
    reason = "\n".join(result.reason for result in failed or scored)
    return Scored(sum(result.score for result in scored) / len(scored), not failed, reason)


def _check_file(checks: dict[str, Any], artifact: Artifact) -> list[Score]:
    if artifact.size is None:
        cause = artifact.error and f": {artifact.error}"
        return [Missing(f"{artifact.path} could not be copied from the harness{cause}")]
    if artifact.size > MAX_ARTIFACT_BYTES:
        return [
            Missing(f"{artifact.path} is over the {MAX_ARTIFACT_BYTES >> 20} MiB that are read")
        ]
    if artifact.text is None:
        return [verdict(False, f"{artifact.path} is not UTF-8 text")]
    content = answers.Content(artifact.path, artifact.text)
    return [answers.CHECKS[name](each, content) for name, each in checks.items() if name != "path"]
