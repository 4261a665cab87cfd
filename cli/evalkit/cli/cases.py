"""`evalkit cases`."""

from pathlib import Path
from typing import Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import AgentArgument, command, connect, group
from evalkit.cli.runs import RunId, read_run

app = group("Make cases of runs.")


@command(app, "from-run", example="evalkit cases from-run myagent chat-42 --dataset support")
def from_run(
    agent: AgentArgument,
    run_id: RunId,
    dataset: Annotated[
        Path, typer.Option(help="A dataset's name in your cases folder, or a folder.")
    ] = Path("regressions"),
    id: Annotated[str, typer.Option("--id", help="By default made from the question.")] = "",
    turn: Annotated[
        int | None, typer.Option(help="Which of the user's messages, from 1. The last by default.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier draft.")] = False,
) -> None:
    """Write a draft case: the run's input, the tool calls that it made, and a link to it."""
    from evalkit.client.transfer import write_draft

    with connect() as api:
        run, url = read_run(api, agent, run_id)
    case_id, file = write_draft(run, url, dataset, id, turn, force)
    output.result(
        {"id": case_id, "file": file, "url": url},
        f"Wrote {file}. It expects what the agent did: edit it to say what the agent should do, "
        "take out anything private, and then sync.",
    )
