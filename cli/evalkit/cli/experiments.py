"""`evalkit experiments`, and the commands that read or re-score one."""

from pathlib import Path
from typing import Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, connect, group
from evalkit.client.routes import path
from evalkit.domain.terminal import counted, table

app = group("List and cancel experiments.")
top_level = group()

ExperimentId = Annotated[str, typer.Argument(help="See `evalkit experiments list`.")]
JudgeModel = Annotated[str | None, typer.Option(help="The judge's model, for this experiment.")]
JudgeBaseUrl = Annotated[str | None, typer.Option(help="Its OpenAI-compatible endpoint.")]
JudgeEffort = Annotated[str | None, typer.Option(help="Its reasoning effort, such as low.")]


@command(app, "list", example="evalkit experiments list --agent myagent --branch main")
def list_experiments(
    agent: Annotated[str | None, typer.Option(help="NAME or NAME@WORKSPACE.")] = None,
    dataset: Annotated[str | None, typer.Option(help="NAME or NAME@WORKSPACE.")] = None,
    branch: Annotated[str | None, typer.Option(help="The git branch that it ran on.")] = None,
    status: Annotated[
        str | None, typer.Option(help="running, completed, cancelled or interrupted.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="How many to list.")] = 20,
    offset: Annotated[int, typer.Option(min=0, help="How many to skip.")] = 0,
) -> None:
    """List experiments, newest first."""
    from evalkit.client.experiments import experiment_url
    from evalkit.domain.scorecard_text import rate_text

    filters = {"agent": agent, "dataset": dataset, "git_branch": branch, "status": status}
    with connect() as api:
        reply = api.get("/api/experiments", **filters, limit=limit, offset=offset)
    rows = []
    for each in reply["experiments"]:
        each["url"] = experiment_url(api, each["experiment_id"])
        judged = each["planned_runs"] - each["pending"] - each["outcomes"]["incomplete"]
        rows.append(
            (
                *(each[key] for key in ("experiment_id", "agent", "dataset", "status")),
                f"{judged:,}/{each['planned_runs']:,}",
                rate_text(each["pass_rate"]),
                each["setup"]["git_branch"],
                output.when(each["created_at"]),
            )
        )
    header = ("EXPERIMENT", "AGENT", "DATASET", "STATUS", "DONE", "PASS RATE", "BRANCH", "STARTED")
    text = table(header, rows) if rows else "No experiments found."
    if reply["next_offset"]:
        text += f"\nFor more, add --offset {reply['next_offset']}."
    output.result(reply, text)


@command(app, "cancel", example="evalkit experiments cancel exp_3f9a1c07b2de")
def cancel(experiment_id: ExperimentId) -> None:
    """Stop an experiment within a few seconds. It keeps its finished runs and can be resumed."""
    with connect() as api:
        experiment = api.post(path("/api/experiments/{}/cancel", experiment_id))
    output.result(experiment, f"Cancelled {experiment_id}.")


@command(top_level, "status", example="evalkit status exp_3f9a1c07b2de")
def status(experiment_id: ExperimentId) -> None:
    """Show how far an experiment has come."""
    from evalkit.client.experiments import read_scorecard
    from evalkit.domain.scorecard_text import status_text

    with connect() as api:
        card = read_scorecard(api, experiment_id)
    output.result(card, status_text(card))


@command(top_level, "summary", example="evalkit summary exp_3f9a1c07b2de")
def summary(experiment_id: ExperimentId) -> None:
    """Print an experiment's scorecard."""
    from evalkit.client.experiments import read_scorecard
    from evalkit.domain.scorecard_text import scorecard_text

    with connect() as api:
        card = read_scorecard(api, experiment_id)
    output.result(card, scorecard_text(card))


@command(top_level, "evaluate", example="evalkit evaluate exp_3f9a1c07b2de")
def evaluate(
    experiment_id: ExperimentId,
    refetch_trajectories: Annotated[
        bool,
        typer.Option("--refetch-trajectories", help="Read trajectories again, for late spans."),
    ] = False,
    judge_model: JudgeModel = None,
    judge_base_url: JudgeBaseUrl = None,
    judge_effort: JudgeEffort = None,
) -> None:
    """Score an experiment's runs again, without running the agent.

    Cases whose input and fixtures are unchanged use their current evaluators. The experiment's
    judge is reused, and earlier scores are kept.
    """
    import asyncio

    from evalkit.runs.rescore import rescore
    from evalkit.runs.scorers import JudgeChoice

    judge = JudgeChoice(judge_model, judge_base_url, judge_effort)
    with connect() as api:
        asyncio.run(rescore(api, experiment_id, (), judge, refetch=refetch_trajectories))
    summary(experiment_id)


@command(top_level, "collect", example="evalkit collect exp_3f9a1c07b2de --out failures")
def collect(
    experiment_id: ExperimentId,
    out: Annotated[
        Path | None, typer.Option(help="A new or empty folder; by default the experiment's id.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every run, not only failures.")
    ] = False,
) -> None:
    """Write an experiment's failed, crashed and incomplete runs to a folder, for diagnosis.

    Each run gets its case, answer, scores and trajectory, as JSON and as text. failures.txt lists
    them by cause.
    """
    from evalkit.cli.bundles import write_bundle
    from evalkit.domain.scorecard_text import causes_text

    with connect() as api:
        bundle = write_bundle(api, experiment_id, out, everything)
    wrote = f"Wrote {counted(len(bundle['runs']), 'run')} to {bundle['folder']}."
    output.result(bundle, f"{causes_text(bundle['failure_groups'])}\n\n{wrote}".lstrip())
