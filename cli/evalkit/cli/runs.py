"""`evalkit runs` and `evalkit usage`."""

from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import AgentArgument, F, command, connect, group
from evalkit.cli.progress import progress
from evalkit.client import pages
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid, NotFound
from evalkit.domain.terminal import counted, table

if TYPE_CHECKING:
    from evalkit.client.api import Api

app = group("Find, read and pull an agent's runs: app runs and eval runs.")
top_level = group()


def _filter(help: str, *names: str) -> object:
    return typer.Option(*names, help=help)


Text = str | None
RunId = Annotated[str, typer.Argument(help="As `evalkit runs list` shows it.")]
Experiment = Annotated[Text, _filter("An experiment's id.")]
Source = Annotated[Text, _filter("app or eval.")]
Since = Annotated[Text, _filter("Started at or after: 2h, 7d, yesterday, 2027-01-31 09:30 (UTC).")]
Until = Annotated[Text, _filter("Started before this.")]
_FILTERS = {
    "source": Source,
    "since": Since,
    "until": Until,
    "q": Annotated[Text, _filter("Words of the question or answer.", "--search", "-q")],
    "status": Annotated[Text, _filter("ok, error, or tool_error.")],
    "user": Annotated[Text, _filter("An end user's id.")],
    "tool": Annotated[Text, _filter("A tool that the run called.")],
    "model": Annotated[Text, _filter("A model that the run called.")],
    "score": Annotated[Text, _filter("passed, failed, agent_error, incomplete, unscored or none.")],
    "evaluator": Annotated[Text, _filter("The evaluator or online rule that --score is about.")],
    "feedback": Annotated[Text, _filter("positive, negative, any or none.")],
}
Offset = Annotated[int, typer.Option(min=0, help="Pass over this many.")]


def _with_filters(function: F) -> F:
    """Gives the command an option for each of `_FILTERS`, in place of its `**` parameter."""
    *own, _ = signature(function).parameters.values()
    options = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _FILTERS.items()
    ]
    vars(function)["__signature__"] = Signature([*own, *options])
    return function


@command(app, "list", example="evalkit runs list myagent --since 7d --feedback negative -q refund")
@_with_filters
def list_runs(
    agent: AgentArgument,
    experiment: Experiment = None,
    limit: Annotated[int, typer.Option(help="1,000 at most.")] = 50,
    offset: Offset = 0,
    **chosen: Text,
) -> None:
    """List an agent's runs, newest first. A run must pass every filter."""
    filters = _filters(chosen, experiment)
    from evalkit.cli.run_views import runs_text
    from evalkit.client.own_runs import AgentRuns

    with connect() as api:
        reply = AgentRuns(api, agent).page(**filters, limit=limit, offset=offset)
    _warn(reply["harness_problem"])
    output.result(reply, runs_text(reply, agent, bool(filters or offset)))


@command(app, "show", example="evalkit runs show myagent chat-42")
def show(
    agent: AgentArgument,
    run_id: RunId,
    full: Annotated[bool, typer.Option("--full", help="Shorten nothing.")] = False,
) -> None:
    """Show a run's steps, scores and feedback."""
    from evalkit.cli.run_views import shown_text

    with connect() as api:
        run, url = read_run(api, agent, run_id)
    output.result(run | {"url": url}, shown_text(run, url, None if full else 600))


def read_run(api: "Api", agent: str, run_id: str) -> tuple[dict[str, object], str]:
    """With its trajectory, and the address of its page."""
    from evalkit.client.own_runs import AgentRuns

    try:
        run = api.get(path("/api/agents/{}/runs/{}", agent, run_id), with_trajectory=True)
    except NotFound:
        if (run := AgentRuns(api, agent).find_unheld(run_id)) is None:
            raise
    return run, api.url + pages.run(run["agent"], run["summary"]["run_id"])


@command(app, "pull", example="evalkit runs pull myagent --source app --since 24h --out pulled")
@_with_filters
def pull(
    agent: Annotated[Text, typer.Argument(help="NAME or NAME@WORKSPACE.")] = None,
    experiment: Experiment = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="By default evalkit-runs/AGENT or /EXPERIMENT."),
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="All by default.")] = None,
    offset: Offset = 0,
    **chosen: Text,
) -> None:
    """Write runs to a folder: ATIF trajectories, case versions, scores and feedback.

    Run it again to resume or refresh: it fetches only the runs that are missing or have changed.
    """
    filters = _filters(chosen, experiment)
    from evalkit.client.own_runs import AgentRuns
    from evalkit.client.pulling import INDEX, list_ids, pull_runs

    if not (agent or experiment):
        raise Invalid("name an agent, or an experiment with --experiment")
    with connect() as api:
        ref = agent and api.get(path("/api/agents/{}", agent))["ref"]
        if experiment:
            its_agent = api.get(path("/api/experiments/{}", experiment))["agent"]
            if (ref := ref or its_agent) != its_agent:
                raise Invalid(f"{experiment} ran {its_agent}, not {ref}; leave the agent out")
        source_of_runs = AgentRuns(api, str(ref))
        ids = list_ids(source_of_runs, filters, limit, offset)
        _warn(source_of_runs.problem)
        if experiment:
            ids = _current(api, experiment, ids, len(filters) == 1 and not (limit or offset))
        folder = out or Path("evalkit-runs", experiment or str(ref))
        with progress("Pulling", lambda done: f"{done:,} of {counted(len(ids), 'run')}") as advance:
            runs, written = pull_runs(api, str(ref), ids, folder, source_of_runs, advance)
    if runs < len(ids):
        output.note(f"Left out {counted(len(ids) - runs, 'run')} that the server does not hold.")
    kept = f" ({runs - written:,} unchanged)" if runs > written else ""
    output.result(
        {"agent": ref, "folder": str(folder), "runs": runs, "written": written},
        f"Pulled {counted(runs, 'run')}{kept} to {folder}. They are listed in {folder / INDEX}.",
    )


def _warn(harness_problem: str) -> None:
    if harness_problem:
        output.note(f"warning: runs that only the harness knows may be missing: {harness_problem}")


def _current(api: "Api", experiment: str, ids: list[str], complete: bool) -> list[str]:
    """Without the runs that a resumed experiment has replaced."""
    current = {
        run["run_id"] for run in api.get(path("/api/experiments/{}/runs", experiment))["runs"]
    }
    if complete and (lost := current.difference(ids)):
        output.note(
            f"Left out {counted(len(lost), 'run')} whose id a later experiment used again; "
            f"`evalkit collect {experiment} --all` has them."
        )
    return [id for id in ids if id in current]


def _filters(chosen: dict[str, Text], experiment: Text) -> dict[str, object]:
    """Those that were given, as the API names them."""
    given = chosen | {"experiment_id": experiment}
    return {name: value for name, value in given.items() if value}


@command(top_level, "usage", example="evalkit usage myagent --by model --since 30d")
def usage(
    agent: AgentArgument,
    by: Annotated[str, typer.Option(help="day (in UTC), user, tool or model.")] = "day",
    source: Source = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, typer.Option(help="The users, tools or models with most runs.")] = 100,
) -> None:
    """Add up an agent's runs, errors, tokens and cost. All time by default."""
    from evalkit.cli.run_views import usage_text

    query = {"by": by, "source": source, "since": since, "until": until, "limit": limit}
    with connect() as api:
        reply = api.get(path("/api/agents/{}/usage", agent), **query)
    output.result(reply, usage_text(reply, by))


@command(app, "files", example="evalkit runs files pulled chat-42 --path reports")
def files(
    folder: Annotated[Path, typer.Argument(help="One that `evalkit runs pull` wrote.")],
    run_id: RunId,
    paths: Annotated[
        list[str] | None, typer.Option("--path", help="A file or folder to fetch; . for all.")
    ] = None,
) -> None:
    """List a pulled run's workspace files and full tool outputs, or fetch some of them."""
    from evalkit.client.pulled_files import PulledFiles

    with connect() as api:
        run = PulledFiles(api, folder, run_id)
        chosen = run.under(paths) if paths else run.files
        saved = {f["path"]: str(run.fetch(f["path"])) for f in chosen if paths and f["available"]}
    if run.problem:
        output.note(f"The listing is not whole: {run.problem}")
    rows = [(f["path"], f["size"], saved.get(f["path"]) or _file_note(f)) for f in chosen]
    nothing = "No files." if run.has_workspace else "No files: the agent provides no workspace."
    output.result(
        {"files": [file | {"saved_as": saved.get(file["path"])} for file in chosen]},
        table(("PATH", "BYTES", "SAVED AS" if paths else "NOTE"), rows) if rows else nothing,
    )
    if paths and (lacking := len(chosen) - len(saved)):
        raise NotFound(f"the server has no copy of {counted(lacking, 'file')}, and cannot get one")


def _file_note(file: dict[str, object]) -> str:
    return "not on the server" if not file["available"] else "artifact" if file["artifact"] else ""
