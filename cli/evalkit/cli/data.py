"""`evalkit data`."""

import sys
from typing import Annotated, Any

import typer

from evalkit.cli import output
from evalkit.cli.commands import AgentArgument, command, connect, group
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid
from evalkit.domain.terminal import counted, printable

app = group("Redact an agent's data, limit how long it is kept, and delete it.")

Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]


@command(app, "policy", example="evalkit data policy myagent")
def policy(agent: AgentArgument) -> None:
    """Show what is redacted from an agent's data, and how long its app runs are kept."""
    with connect() as api:
        _show(api.get(path("/api/agents/{}/data-policy", agent)))


@command(
    app, "redact", example=r"evalkit data redact myagent --key email --pattern '\d{3}-\d\d-\d{4}'"
)
def redact(
    agent: AgentArgument,
    key: Annotated[
        list[str] | None,
        typer.Option(help="An attribute or JSON field, such as email or *_token. Repeatable."),
    ] = None,
    pattern: Annotated[
        list[str] | None, typer.Option(help="A regular expression. Repeatable.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take these rules away.")] = False,
) -> None:
    """Add rules that redact an agent's spans, logs, trajectories, answers and artifacts.

    What is already stored does not change.
    """
    if not (key or pattern):
        raise Invalid("give a --key or a --pattern; `evalkit data policy` shows the present ones")
    with connect() as api:
        held, rules = api.get(path("/api/agents/{}/data-policy", agent)), {}
        for kind, given in (("keys", key or []), ("patterns", pattern or [])):
            for unknown in set(given) - set(held[kind]) if remove else ():
                raise Invalid(f'"{unknown}" is not among the {kind}; see `evalkit data policy`')
            rules[kind] = [rule for rule in held[kind] + given if not (remove and rule in given)]
        _show(api.put(path("/api/agents/{}/redaction", agent), rules))


@command(app, "retain", example="evalkit data retain myagent --days 30")
def retain(
    agent: AgentArgument,
    days: Annotated[int | None, typer.Option(help="From when a run's last span arrived.")] = None,
    forever: Annotated[
        bool, typer.Option("--forever", help="Delete nothing, as at first.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Have an agent's app runs deleted after some days. An experiment's runs never are."""
    if forever == (days is not None):
        raise Invalid("give either --days or --forever")
    if not forever:
        _confirm(f"delete the app runs of {agent} that are over {days} days old", yes)
    with connect() as api:
        _show(api.put(path("/api/agents/{}/retention", agent), {"days": days}))


@command(app, "delete", example="evalkit data delete myagent --end-user customer-93")
def delete(
    agent: AgentArgument,
    run: Annotated[str | None, typer.Option(help="A run's id.")] = None,
    end_user: Annotated[str | None, typer.Option(help="The user id on its spans.")] = None,
    yes: Yes = False,
) -> None:
    """Delete one run's or one end user's data for good.

    An experiment keeps only the outcome and scores of a run, so that its pass rate stays true.
    """
    if bool(run) == bool(end_user):
        raise Invalid("give either --run or --end-user")
    _confirm(f'delete all that {agent} holds of "{run or end_user}"', yes)
    with connect() as api:
        if run:
            gone = api.delete(path("/api/agents/{}/runs/{}", agent, run))
        else:
            gone = api.post(path("/api/agents/{}/end-users/delete", agent), {"end_user": end_user})
    if not gone["log_cleared"]:
        output.note(
            "warning: a long reader, such as a backup, keeps copies in SQLite's write-ahead log; "
            "the next deletion, or a restart, clears them"
        )
    text = (
        f"Deleted {counted(gone['runs'], 'run')}, {counted(gone['spans'], 'span')} and "
        f"{counted(gone['feedback'], 'piece')} of feedback."
    )
    nothing = f'{agent} holds nothing of "{end_user}"; check the id against its runs.'
    output.result(gone, text if gone["runs"] or gone["feedback"] else nothing)


def _confirm(act: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise Invalid(f"this would {act}, for good; pass --yes to go on")
    if not typer.confirm(printable(f"This will {act}, for good. Go on?"), err=True):
        raise Invalid("nothing was changed")


def _show(held: dict[str, Any]) -> None:
    days = held["retention_days"]
    values = {
        "Agent": held["agent"],
        "Redacted keys": ", ".join(held["keys"]) or "none",
        "Redacted patterns": "  ".join(f"/{pattern}/" for pattern in held["patterns"]) or "none",
        "App runs are kept": counted(days, "day") if days else "for ever",
    }
    output.result(held, output.fields(values))
