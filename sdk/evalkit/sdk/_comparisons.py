"""`compare` and `gate`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from evalkit.client.api import Api
from evalkit.client.comparisons import read_comparison, run_gate
from evalkit.domain.comparison_text import comparison_text, gate_text
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.terminal import printable
from evalkit.sdk._results import ExperimentResult


@dataclass(frozen=True)
class Comparison:
    verdict: Literal["better", "worse", "inconclusive"]
    difference: dict[str, float] | None
    """In pass rate: `value`, with `low` and `high` for its 95% interval. None with no cases."""
    cases: int
    """How many are paired."""
    report: Json = field(repr=False)
    """What `evalkit compare --json` prints."""

    def __str__(self) -> str:
        return comparison_text(self.report)

    def __bool__(self) -> bool:
        raise TypeError('a comparison has three results; test its verdict, as in != "worse"')


@dataclass(frozen=True, repr=False)
class GateResult:
    """True if it passed, so that a test can assert on it."""

    status: Literal["passed", "failed", "incomplete"]
    passed: bool
    checks: list[dict[str, str]]
    """Each has a `name`, a `status` and a `detail`."""
    report: Json
    """What `evalkit gate --json` prints."""

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return gate_text(self.report)

    def __repr__(self) -> str:
        unmet = [f"; {c['name']}: {c['detail']}" for c in self.checks if c["status"] != "passed"]
        return printable(f"<gate {self.status}{''.join(unmet)}>")


def compare(base: str | ExperimentResult, new: str | ExperimentResult) -> Comparison:
    """Say whether `new` is better than `base`, worse, or too close to tell.

    `base` may also be "latest", "branch:NAME", "agent:NAME" or "dataset:NAME".
    """
    with Api() as api:
        found = read_comparison(api, _id(base), _id(new))
    return Comparison(found["verdict"], found["difference"], found["cases"], found)


def gate(
    experiment: str | ExperimentResult,
    *,
    min_pass_rate: float | None = None,
    min_tag_pass_rate: float | Mapping[str, float] | None = None,
    min_case_pass_rate: float | Mapping[str, float] | None = None,
    must_pass: str | Iterable[str] | None = None,
    baseline: str | ExperimentResult | None = None,
    max_cost: float | None = None,
    max_cost_per_run: float | None = None,
    max_latency: float | None = None,
    junit: str | Path | None = None,
    markdown: str | Path | None = None,
) -> GateResult:
    """Check an experiment as `evalkit gate` does. Arguments win over evalkit.yaml."""
    given = {
        "min_pass_rate": min_pass_rate,
        "min_tag_pass_rate": min_tag_pass_rate,
        "min_case_pass_rate": min_case_pass_rate,
        "must_pass": must_pass,
        "baseline": None if baseline is None else _id(baseline),
        "max_cost": max_cost,
        "max_cost_per_run": max_cost_per_run,
        "max_latency": max_latency,
    }
    files = (Path(file) if file else None for file in (junit, markdown))
    with Api() as api:
        found = run_gate(api, _id(experiment), given, *files)
    return GateResult(found["status"], found["passed"], found["checks"], found)


def _id(experiment: str | ExperimentResult) -> str:
    name = experiment if isinstance(experiment, str) else experiment.experiment_id
    if name is None:
        raise Invalid("a dry run records no experiment, so it cannot be compared or gated")
    return name
