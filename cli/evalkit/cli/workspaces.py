"""`evalkit workspaces`."""

from typing import Annotated, Any

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, connect, group
from evalkit.cli.users import Username
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid
from evalkit.domain.terminal import table

app = group("List and create workspaces, give roles, and link two for promotion.")
members = group("Who may view, write or review in a shared workspace.")
app.add_typer(members, name="members")

Workspace = Annotated[str, typer.Argument(help="A shared workspace.")]
_ROLES = "viewer, writer or reviewer"


@command(app, "create", example="evalkit workspaces create dev")
def create(name: Annotated[str, typer.Argument(help="The new workspace's name.")]) -> None:
    """Create a shared workspace. Admins only."""
    with connect() as api:
        workspace = api.post("/api/workspaces", {"name": name})
    output.result(workspace, f"Created workspace {name}.")


@command(app, "list", example="evalkit workspaces list")
def list_workspaces() -> None:
    """List your personal workspace and all shared ones, with your roles and their links."""
    with connect() as api:
        reply = api.get("/api/workspaces")
    rows = [
        (
            w["name"],
            "shared" if w["shared"] else "personal",
            ", ".join(w["roles"]) or None,
            _link(w),
        )
        for w in reply["workspaces"]
    ]
    output.result(reply, table(("WORKSPACE", "KIND", "YOUR ROLES", "PROMOTION"), rows))


@command(app, "promote-to", example="evalkit workspaces promote-to dev prod")
def promote_to(
    source: Annotated[str, typer.Argument(help="Where cases are approved.")],
    target: Annotated[str | None, typer.Argument(help="Where approved cases go.")] = None,
    none: Annotated[bool, typer.Option("--none", help="Clear the source's link.")] = False,
) -> None:
    """Make approvals in one workspace promote cases to another. Admins only.

    The target then refuses syncs and review decisions.
    """
    if bool(target) == none:
        raise Invalid("name a target, or pass --none to clear the link")
    with connect() as api:
        workspace = api.put(path("/api/workspaces/{}/promote-to", source), {"target": target})
    output.result(workspace, f"{source} {_link(workspace) or 'promotes to no workspace'}.")


@command(members, "add", example="evalkit workspaces members add dev expert --role reviewer")
def add(
    workspace: Workspace,
    name: Username,
    role: Annotated[list[str], typer.Option(help=f"{_ROLES}; repeat it for several.")],
) -> None:
    """Give a user roles, beside those that they hold. Admins only."""
    body = {"username": name, "roles": role}
    with connect() as api:
        _show_member(api.post(path("/api/workspaces/{}/members", workspace), body), workspace)


@command(members, "remove", example="evalkit workspaces members remove dev expert --role writer")
def remove(
    workspace: Workspace,
    name: Username,
    role: Annotated[list[str] | None, typer.Option(help=f"{_ROLES}; by default all.")] = None,
) -> None:
    """Take roles from a user. Admins only.

    Without the writer role, the tokens that they minted for its agents stop working.
    """
    route = path("/api/workspaces/{}/members/{}", workspace, name)
    with connect() as api:
        _show_member(api.delete(route, roles=role or []), workspace)


@command(members, "list", example="evalkit workspaces members list dev --role reviewer")
def list_members(
    workspace: Workspace,
    role: Annotated[str | None, typer.Option(help=f"Only those who are a {_ROLES}.")] = None,
) -> None:
    """List a shared workspace's members."""
    with connect() as api:
        reply = api.get(path("/api/workspaces/{}/members", workspace), role=role)
    rows = [(member["username"], ", ".join(member["roles"])) for member in reply["members"]]
    empty = f"Nobody. An admin can run `evalkit workspaces members add {workspace} NAME --role R`."
    output.result(reply, table(("USER", "ROLES"), rows) if rows else empty)


def _link(workspace: dict[str, Any]) -> str | None:
    if workspace["promotes_to"]:
        return f"promotes to {workspace['promotes_to']}"
    return f"promoted from {workspace['promoted_from']}" if workspace["promoted_from"] else None


def _show_member(member: dict[str, Any], workspace: str) -> None:
    roles = ", ".join(member["roles"]) or "no role"
    output.result(member, f"{member['username']} in {workspace}: {roles}.")
