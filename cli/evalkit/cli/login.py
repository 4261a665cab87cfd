"""`evalkit login` and `evalkit whoami`."""

import sys
from typing import Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, connect, group
from evalkit.domain.errors import Invalid

app = group()

PasswordStdin = Annotated[
    bool, typer.Option("--password-stdin", help="Read the password from standard input.")
]


def read_password(from_stdin: bool, confirm: bool = False, label: str = "Password") -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    if not sys.stdin.isatty():
        raise Invalid("there is no terminal to ask for the password; pipe it to --password-stdin")
    return str(typer.prompt(label, hide_input=True, confirmation_prompt=confirm, err=True))


@command(
    app,
    "login",
    example='echo "$PASSWORD" | evalkit login --url https://evalkit.internal '
    "--username admin --password-stdin",
)
def login(
    url: Annotated[
        str | None,
        typer.Option(envvar="EVALKIT_SERVER_URL", help="The server; by default the last one."),
    ] = None,
    username: Annotated[str | None, typer.Option(help="Asked for if not given.")] = None,
    password_stdin: PasswordStdin = False,
) -> None:
    """Log in to a server, replacing the login in ~/.evalkit/config.toml."""
    from evalkit.client.api import Api
    from evalkit.client.login import Login, server_url, store_login, stored_login

    if not url:
        if (last := stored_login()) is None:
            raise Invalid("name the server: `evalkit login --url https://evalkit.internal`")
        url = last.url
    url = server_url(url)
    if not username:
        if password_stdin or not sys.stdin.isatty():
            raise Invalid("there is no terminal to ask for the username; pass --username")
        username = typer.prompt("Username", err=True)
    password = read_password(password_stdin)
    with Api(Login(url)) as api:
        reply = api.post("/api/login", {"username": username, "password": password})
    store_login(Login(url, reply["token"]))
    output.result(
        {"url": url, "username": username, "expires_at": reply["expires_at"]},
        f"Logged in to {url} as {username} until {output.when(reply['expires_at'])}.",
    )


@command(app, "whoami", example="evalkit whoami")
def whoami() -> None:
    """Show the server, the user, and when the login expires."""
    with connect() as api:
        me = {"url": api.url} | api.get("/api/whoami")
    user = me["username"] + (" (admin)" if me["admin"] else "")
    expires = output.when(me["expires_at"]) if me["expires_at"] else "never"
    output.result(me, output.fields({"Server": me["url"], "User": user, "Expires": expires}))
