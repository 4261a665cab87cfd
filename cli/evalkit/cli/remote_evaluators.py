"""`evalkit evaluators`."""

from typing import Annotated, Any

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, connect, group
from evalkit.cli.registered import ApiKeyEnv, Archived, key_from, marked, placed
from evalkit.client.routes import path
from evalkit.domain.terminal import table

app = group("Register the remote evaluators that cases name under `evaluators.custom`.")

Evaluator = Annotated[str, typer.Argument(help="NAME or NAME@WORKSPACE.")]
_ENDPOINT_HELP = "The URL that serves the Custom Evaluator API."


@command(
    app,
    "create",
    example="evalkit evaluators create citation_check --endpoint http://localhost:9000/evaluate",
)
def create(
    name: Evaluator,
    endpoint: Annotated[str, typer.Option(help=_ENDPOINT_HELP)],
    workspace: Annotated[str | None, typer.Option(help="By default your own.")] = None,
    api_key_env: ApiKeyEnv = None,
) -> None:
    """Register a remote evaluator. It scores the runs of agents in its workspace."""
    body = {**placed(name, workspace), "endpoint": endpoint, "api_key": key_from(api_key_env)}
    with connect() as api:
        created = api.post("/api/evaluators", body)
    output.result(created, f"Created evaluator {created['ref']}.")


@command(app, "edit", example="evalkit evaluators edit citation_check@dev --api-key-env CHECK_KEY")
def edit(
    evaluator: Evaluator,
    endpoint: Annotated[str | None, typer.Option(help=_ENDPOINT_HELP)] = None,
    api_key_env: ApiKeyEnv = None,
) -> None:
    """Change a remote evaluator's endpoint or key."""
    body = {"endpoint": endpoint, "api_key": key_from(api_key_env)}
    with connect() as api:
        _show(api.patch(path("/api/evaluators/{}", evaluator), body))


@command(app, "list", example="evalkit evaluators list --workspace dev")
def list_evaluators(
    workspace: Annotated[str | None, typer.Option(help="By default all that you may read.")] = None,
    archived: Archived = False,
) -> None:
    """List remote evaluators."""
    with connect() as api:
        reply = api.get("/api/evaluators", workspace=workspace, archived=archived)
    rows = [(marked(evaluator), evaluator["endpoint"]) for evaluator in reply["evaluators"]]
    empty = "No remote evaluators. Add one with `evalkit evaluators create NAME --endpoint URL`."
    output.result(reply, table(("EVALUATOR", "ENDPOINT"), rows) if rows else empty)


@command(app, "show", example="evalkit evaluators show citation_check")
def show(evaluator: Evaluator) -> None:
    """Show a remote evaluator."""
    with connect() as api:
        _show(api.get(path("/api/evaluators/{}", evaluator)))


@command(app, "archive", example="evalkit evaluators archive citation_check")
def archive(evaluator: Evaluator) -> None:
    """Stop scoring with a remote evaluator. The scores that it gave stay."""
    with connect() as api:
        _show(api.post(path("/api/evaluators/{}/archive", evaluator)))


@command(app, "restore", example="evalkit evaluators restore citation_check")
def restore(evaluator: Evaluator) -> None:
    """Bring back an archived remote evaluator."""
    with connect() as api:
        _show(api.post(path("/api/evaluators/{}/restore", evaluator)))


def _show(evaluator: dict[str, Any]) -> None:
    lines = {
        "Evaluator": marked(evaluator),
        "Endpoint": evaluator["endpoint"],
        "API key": "stored" if evaluator["has_api_key"] else None,
        "Created": output.when(evaluator["created_at"]),
    }
    output.result(evaluator, output.fields(lines))
