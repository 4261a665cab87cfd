"""`evalkit serve`: the one command that is the server and not its client."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, group
from evalkit.domain.errors import Invalid

if TYPE_CHECKING:
    from evalkit.server.serve import Started

app = group()

ConfigOption = Annotated[
    Path | None, typer.Option(help="A YAML file of settings; by default $EVALKIT_CONFIG.")
]
DataDirOption = Annotated[
    Path | None,
    typer.Option(help="For SQLite, blobs and the secret key; by default ~/.evalkit/data."),
]


def require_server_extra() -> None:
    import platform
    from importlib.util import find_spec

    if platform.system() == "Windows":
        raise Invalid("the server needs Linux or macOS; on Windows, run it under WSL or Docker")
    if not all(map(find_spec, ("alembic", "fastapi", "genai_prices", "grpc_health", "psycopg"))):
        raise Invalid(
            "this install has only the client; install evalkit again with the server extra, "
            'such as `pip install ".[server]"` in a clone'
        )


@command(app, "serve", example="evalkit serve --data-dir /var/lib/evalkit")
def serve(
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
    host: Annotated[
        str | None, typer.Option(help="By default 127.0.0.1; 0.0.0.0 opens it to other machines.")
    ] = None,
    http_port: Annotated[
        int | None, typer.Option(help="The API and OTLP/HTTP; by default 4318. 0 picks a free one.")
    ] = None,
    grpc_port: Annotated[
        int | None, typer.Option(help="OTLP/gRPC; by default 4317. 0 picks a free one.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(help="Run only this part: gateway, services or collector. Repeatable."),
    ] = None,
) -> None:
    """Run the server until Ctrl-C or SIGTERM.

    Each setting comes from its flag, else its variable, such as EVALKIT_DATABASE_URL, else the
    config file. The server's page /docs/configuration lists them.
    """
    require_server_extra()
    from evalkit.server.serve import serve
    from evalkit.server.settings import Settings

    serve(Settings.load(data_dir, host, http_port, grpc_port, only=only, file=config), _announce)


def _announce(started: "Started") -> None:
    if started.url and started.grpc_url and not started.internal:
        lines = [f"evalkit is serving at {started.url} (OTLP/gRPC at {started.grpc_url})"]
    else:
        places = {"gateway": started.url, **started.internal, "OTLP/gRPC": started.grpc_url}
        lines = ["evalkit is serving " + ", ".join(f"{k} at {v}" for k, v in places.items() if v)]
    if started.monitoring_url:
        lines.append(f"Metrics are at {started.monitoring_url}/metrics")
    if url := started.url and (started.public_url or started.url):
        lines.append(f"Log in with: evalkit login --url {url} --username admin")
    if started.admin_password:
        lines.append(f"The admin password, shown only this once: {started.admin_password}")
    output.result(vars(started), "\n".join(lines))
