"""`evalkit users`."""

from typing import Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, connect, group
from evalkit.cli.login import PasswordStdin, read_password
from evalkit.client.routes import path
from evalkit.domain.terminal import table

app = group("Manage user accounts. All but changing your own password is for admins.")

Username = Annotated[str, typer.Argument(help="The username.")]


@command(app, "create", example='echo "$PASSWORD" | evalkit users create expert --password-stdin')
def create(
    name: Username,
    password_stdin: PasswordStdin = False,
    admin: Annotated[bool, typer.Option("--admin", help="Make the user an admin.")] = False,
) -> None:
    """Create a user, with a personal workspace of the same name."""
    with connect() as api:
        password = read_password(password_stdin, confirm=True)
        user = api.post("/api/users", {"username": name, "password": password, "admin": admin})
    output.result(user, f"Created user {name}.")


@command(app, "list", example="evalkit users list")
def list_users() -> None:
    """List users."""
    with connect() as api:
        reply = api.get("/api/users")
    rows = [
        (
            user["username"],
            "admin" if user["admin"] else None,
            output.when(user["created_at"]),
            user["disabled_at"] and output.when(user["disabled_at"]),
        )
        for user in reply["users"]
    ]
    output.result(reply, table(("USER", "ADMIN", "CREATED", "DISABLED"), rows))


@command(
    app, "password", example='echo "$PASSWORD" | evalkit users password expert --password-stdin'
)
def password(
    name: Annotated[str | None, typer.Argument(help="By default yourself.")] = None,
    password_stdin: PasswordStdin = False,
) -> None:
    """Set a password, and end that user's logins.

    Unless you are an admin, give your current password first: with --password-stdin, on the line
    before the new one.
    """
    with connect() as api:
        me = api.get("/api/whoami")
        name, body = name or me["username"], {}
        if not me["admin"] and name == me["username"]:
            body["current_password"] = read_password(password_stdin, label="Current password")
        body["password"] = read_password(password_stdin, confirm=True, label="New password")
        user = api.put(path("/api/users/{}/password", name), body)
    output.result(user, f"Set the password of {name}, who must log in again.")


@command(app, "disable", example="evalkit users disable expert")
def disable(name: Username) -> None:
    """Shut a user out at once. The agent tokens that they minted stop working too."""
    with connect() as api:
        user = api.post(path("/api/users/{}/disable", name))
    output.result(user, f"Disabled {name}, and the agent tokens that they minted.")


@command(app, "enable", example="evalkit users enable expert")
def enable(name: Username) -> None:
    """Let a disabled user log in again. Their agent tokens work again too."""
    with connect() as api:
        user = api.post(path("/api/users/{}/enable", name))
    output.result(user, f"Enabled {name}.")
