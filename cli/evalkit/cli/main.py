"""The entry point. Command modules import anything slow inside the command, to keep help quick."""

import gc
import sys
from typing import Annotated

import typer

from evalkit.cli import (
    admin,
    agents,
    audit,
    cases,
    comparisons,
    data,
    datasets,
    experiments,
    harness,
    judges,
    labels,
    login,
    prices,
    remote_evaluators,
    review,
    rules,
    runs,
    serve,
    service_tokens,
    sync,
    tokens,
    traces,
    try_locally,
    update,
    users,
    workspaces,
)
from evalkit.cli.commands import group

app = group("Evaluate AI agents: collect their traces, run experiments and review cases.")
app.add_typer(try_locally.app)
app.add_typer(serve.app)
app.add_typer(login.app)
app.add_typer(update.app)
app.add_typer(sync.app)
app.add_typer(harness.top_level)
app.add_typer(experiments.top_level)
app.add_typer(comparisons.app)
app.add_typer(labels.app)
app.add_typer(experiments.app, name="experiments")
app.add_typer(runs.top_level)
app.add_typer(runs.app, name="runs")
app.add_typer(cases.app, name="cases")
app.add_typer(agents.app, name="agents")
app.add_typer(harness.app, name="harness")
app.add_typer(harness.contracts_app, name="contracts")
app.add_typer(tokens.app, name="tokens")
app.add_typer(traces.app, name="traces")
app.add_typer(rules.app, name="rules")
app.add_typer(prices.app, name="prices")
app.add_typer(labels.judge_app, name="judge")
app.add_typer(judges.default_app, name="judge-default")
app.add_typer(judges.providers_app, name="llm-providers")
app.add_typer(judges.verdicts_app, name="verdicts")
app.add_typer(remote_evaluators.app, name="evaluators")
app.add_typer(datasets.app, name="datasets")
app.add_typer(review.app, name="review")
app.add_typer(workspaces.app, name="workspaces")
app.add_typer(users.app, name="users")
app.add_typer(service_tokens.app, name="service-tokens")
app.add_typer(audit.app)
app.add_typer(admin.app, name="admin")
app.add_typer(update.skills_app, name="skills")
app.add_typer(data.app, name="data")


def _print_version(wanted: bool) -> None:
    if wanted:
        from evalkit.domain.version import VERSION

        print(f'{{"version": "{VERSION}"}}' if "--json" in sys.argv else f"evalkit {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Print the version and exit."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    pass


def _names(group: typer.models.TyperInfo) -> list[str | None]:
    """A group with no name adds its commands to the top level."""
    if isinstance(group.name, str) or group.typer_instance is None:
        return [group.name]
    return [command.name for command in group.typer_instance.registered_commands]


def main() -> None:
    # A command makes many objects and hardly a cycle.
    gc.set_threshold(50_000)
    # Typer would build every command in order to run one.
    wanted = [each for each in app.registered_groups if set(_names(each)) & set(sys.argv[1:2])]
    app.registered_groups = wanted or app.registered_groups
    app(prog_name="evalkit")
