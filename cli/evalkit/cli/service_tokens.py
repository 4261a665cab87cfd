"""`evalkit service-tokens`."""

from typing import Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, connect, group
from evalkit.client.routes import path
from evalkit.domain.terminal import table

app = group("Mint, list and revoke the tokens that CI uses in place of a password. For admins.")


@command(app, "create", example="evalkit service-tokens create ci-dev --workspace dev")
def create(
    name: Annotated[str, typer.Argument(help="What it does is recorded under this name.")],
    workspace: Annotated[str, typer.Option(help="The one shared workspace that it may use.")],
) -> None:
    """Mint a token that is a writer in one workspace, may pass --actor, and never expires."""
    with connect() as api:
        token = api.post("/api/service-tokens", {"name": name, "workspace": workspace})
    output.result(
        token,
        f"Service token {token['id']} for {workspace}, shown only this once. In CI, set:\n\n"
        f"EVALKIT_SERVER_URL={api.url}\nEVALKIT_TOKEN={token['token']}",
    )


@command(app, "list", example="evalkit service-tokens list")
def list_tokens() -> None:
    """List service tokens."""
    with connect() as api:
        reply = api.get("/api/service-tokens")
    rows = [
        (token["id"], token["name"], token["workspace"], output.when(token["created_at"]))
        for token in reply["tokens"]
    ]
    empty = "No service tokens. Mint one with `evalkit service-tokens create`."
    output.result(reply, table(("ID", "NAME", "WORKSPACE", "CREATED"), rows) if rows else empty)


@command(app, "revoke", example="evalkit service-tokens revoke 3f9a1c0b7d2e")
def revoke(id: Annotated[str, typer.Argument(help="As `service-tokens list` shows it.")]) -> None:
    """Revoke a service token, with immediate effect."""
    with connect() as api:
        token = api.delete(path("/api/service-tokens/{}", id))
    output.result(token, f"Revoked service token {token['id']} of {token['name']}.")
