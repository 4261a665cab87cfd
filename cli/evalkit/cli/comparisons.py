"""`evalkit compare` and `evalkit gate`."""

from pathlib import Path
from typing import Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import CHECK_FAILED, COULD_NOT_RUN, command, connect, group
from evalkit.cli.experiments import ExperimentId

app = group()

_BASE_HELP = (
    "An experiment's id, or the latest other completed one: latest, branch:NAME, agent:NAME or "
    "dataset:NAME. Commas join the last three."
)
_EVERY_CASE = 2**32 - 1


@command(app, "compare", example="evalkit compare branch:main exp_3f9a1c07b2de")
def compare(
    base: Annotated[str, typer.Argument(help=_BASE_HELP)],
    new: ExperimentId,
    everything: Annotated[
        bool, typer.Option("--all", help="List every regressed and fixed case.")
    ] = False,
) -> None:
    """Say whether NEW is better than BASE, worse, or too close to tell.

    Runs are paired by case, on the case versions and evaluators that both sides scored. It exits
    0 whatever the verdict; `evalkit gate` fails on a regression.
    """
    from evalkit.client.comparisons import read_comparison
    from evalkit.domain.comparison_text import SHOWN_CASES, comparison_text

    with connect() as api:
        found = read_comparison(api, base, new, _EVERY_CASE if everything else None)
    output.result(found, comparison_text(found, _EVERY_CASE if everything else SHOWN_CASES))


@command(
    app, "gate", example="evalkit gate exp_3f9a1c07b2de --min-pass-rate 0.9 --baseline branch:main"
)
def gate(
    experiment_id: ExperimentId,
    min_pass_rate: Annotated[
        str | None, typer.Option(metavar="RATE", help="Over all runs, as 0.9 or 90%.")
    ] = None,
    min_tag_pass_rate: Annotated[
        list[str] | None,
        typer.Option(metavar="[TAG=]RATE", help="For one tag, or for each. Repeatable."),
    ] = None,
    min_case_pass_rate: Annotated[
        list[str] | None,
        typer.Option(metavar="[CASE=]RATE", help="For one case, or for each. Repeatable."),
    ] = None,
    must_pass: Annotated[
        list[str] | None,
        typer.Option(metavar="TAG", help="Every run with this tag must pass. Repeatable."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(help=f"Fail if significantly worse than this. {_BASE_HELP}")
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", help="The agent's cost, in all.")
    ] = None,
    max_cost_per_run: Annotated[
        float | None, typer.Option(metavar="USD", help="The agent's mean cost a run.")
    ] = None,
    max_latency: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="A run's time, at the 95th percentile.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML here.")] = None,
    markdown: Annotated[
        Path | None, typer.Option(help="Write a summary for a pull request here.")
    ] = None,
) -> None:
    """Check an experiment against thresholds, for CI.

    Flags win over the `gate:` section of evalkit.yaml. It exits 0 if every check passes, 1 if one
    fails, and 2 if the experiment is incomplete or stale, or a check lacks its evidence.
    """
    from evalkit.client.comparisons import run_gate
    from evalkit.domain.comparison_text import gate_text

    given = {
        "min_pass_rate": min_pass_rate,
        "min_tag_pass_rate": _by_name(min_tag_pass_rate),
        "min_case_pass_rate": _by_name(min_case_pass_rate),
        "must_pass": must_pass,
        "baseline": baseline,
        "max_cost": max_cost,
        "max_cost_per_run": max_cost_per_run,
        "max_latency": max_latency,
    }
    with connect() as api:
        found = run_gate(api, experiment_id, given, junit, markdown)
    output.result(found, gate_text(found))
    if not found["passed"]:
        raise typer.Exit(CHECK_FAILED if found["status"] == "failed" else COULD_NOT_RUN)


def _by_name(flags: list[str] | None) -> dict[str, str]:
    from evalkit.domain.thresholds import EACH

    return {name or EACH: rate for name, _, rate in (each.rpartition("=") for each in flags or ())}
