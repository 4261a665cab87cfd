"""`evalkit serve`: the one command that is the server and not its client."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, group
from evalkit.domain.defaults import GRPC_PORT, HTTP_PORT
from evalkit.domain.errors import Invalid

if TYPE_CHECKING:
    from evalkit.server.serve import Started

app = group()


def require_server_extra() -> None:
    from importlib.util import find_spec

    if not all(map(find_spec, ("alembic", "fastapi", "genai_prices", "grpc_health", "psycopg"))):
        raise Invalid(
            "this install has only the client; install evalkit again with the server extra, "
            'such as `pip install ".[server]"` in a clone'
        )


@command(app, "serve", example="evalkit serve --data-dir /var/lib/evalkit")
def serve(
    data_dir: Annotated[
        Path, typer.Option(help="Holds the SQLite database, the blobs and the secret key.")
    ] = Path("~/.evalkit/data"),
    host: Annotated[str, typer.Option(help="0.0.0.0 opens it to other machines.")] = "127.0.0.1",
    http_port: Annotated[
        int, typer.Option(min=0, max=65535, help="The API and OTLP/HTTP; 0 picks a free port.")
    ] = HTTP_PORT,
    grpc_port: Annotated[
        int, typer.Option(min=0, max=65535, help="OTLP/gRPC; 0 picks a free port.")
    ] = GRPC_PORT,
) -> None:
    """Run the server until Ctrl-C or SIGTERM.

    It reads EVALKIT_ADMIN_PASSWORD, EVALKIT_DATABASE_URL, EVALKIT_BLOB_URL, EVALKIT_SECRET_KEY
    and EVALKIT_LOGIN_DAYS from the environment.
    """
    require_server_extra()
    from evalkit.server.serve import serve
    from evalkit.server.settings import Settings

    serve(Settings.load(data_dir, host, http_port, grpc_port), _announce)


def _announce(started: "Started") -> None:
    lines = [
        f"evalkit is serving at {started.url} (OTLP/gRPC at {started.grpc_url})",
        f"Log in with: evalkit login --url {started.url} --username admin",
    ]
    if started.admin_password:
        lines.append(f"The admin password, shown only this once: {started.admin_password}")
    output.result(vars(started), "\n".join(lines))
