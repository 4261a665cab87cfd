"""`evalkit tokens`."""

from typing import Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, connect, group
from evalkit.client.routes import path
from evalkit.domain.exporters import export_lines, exporter_settings
from evalkit.domain.terminal import table

app = group("Mint, list and revoke the tokens that deployed agents export with.")


@command(app, "create", example="evalkit tokens create --agent myagent --name production")
def create(
    agent: Annotated[str, typer.Option(help="The agent that it exports to.")],
    name: Annotated[str, typer.Option(help="A label, such as where it is deployed.")] = "",
) -> None:
    """Mint a token that can only export to one agent, and never expires."""
    with connect() as api:
        token = api.post(path("/api/agents/{}/tokens", agent), {"name": name})
    output.result(
        token,
        f"Token {token['id']} for {token['agent']}, shown only this once:\n\n{token['token']}\n\n"
        f"For an exporter:\n\n{export_lines(exporter_settings(api.url, token['token']))}",
    )


@command(app, "list", example="evalkit tokens list --agent myagent")
def list_tokens(
    agent: Annotated[str | None, typer.Option(help="Only this agent's.")] = None,
) -> None:
    """List your tokens."""
    with connect() as api:
        reply = api.get("/api/tokens", agent=agent)
    rows = [(t["id"], t["agent"], t["name"], output.when(t["created_at"])) for t in reply["tokens"]]
    empty = "No tokens. Mint one with `evalkit tokens create --agent NAME`."
    output.result(reply, table(("ID", "AGENT", "NAME", "CREATED"), rows) if rows else empty)


@command(app, "revoke", example="evalkit tokens revoke 3f9a1c0b7d2e")
def revoke(id: Annotated[str, typer.Argument(help="As `evalkit tokens list` shows it.")]) -> None:
    """Revoke one of your tokens, with immediate effect."""
    with connect() as api:
        token = api.delete(path("/api/tokens/{}", id))
    output.result(token, f"Revoked token {token['id']} for {token['agent']}.")
