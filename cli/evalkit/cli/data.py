"""`evalkit data`."""

from typing import Annotated, Any

import typer

from evalkit.cli import output
from evalkit.cli.commands import AgentArgument, command, connect, group
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid

app = group("Redact an agent's data, limit how long it is kept, and delete it.")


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
    """Add rules that redact an agent's spans, logs, trajectories and answers before storage.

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


def _show(held: dict[str, Any]) -> None:
    days = held["retention_days"]
    values = {
        "Agent": held["agent"],
        "Redacted keys": ", ".join(held["keys"]) or "none",
        "Redacted patterns": "  ".join(f"/{pattern}/" for pattern in held["patterns"]) or "none",
        "App runs are kept": f"{days} day{'s' * (days > 1)}" if days else "for ever",
    }
    output.result(held, output.fields(values))
