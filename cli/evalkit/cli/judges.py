"""`evalkit judge-default`, `llm-providers` and `verdicts`."""

from typing import Annotated, Any

import typer

from evalkit.cli import output
from evalkit.cli.commands import AgentArgument, command, connect, group
from evalkit.cli.registered import key_from
from evalkit.client.routes import path
from evalkit.domain.terminal import table

default_app = group("Show or set the judge that experiments use unless they name another.")
providers_app = group("Register the judge endpoints that server runs may call.")
verdicts_app = group("Manage the judge's cached verdicts.")

_URL_HELP = "The base URL of an OpenAI-compatible API; it usually ends in /v1."
UrlArgument = Annotated[str, typer.Argument(help=_URL_HELP)]


def _show_default(reply: Any) -> None:
    none = "No default judge. An admin sets one with `evalkit judge-default set`."
    output.result(reply, output.fields(reply["judge"]) if reply["judge"] else none)


@command(default_app, "show", example="evalkit judge-default show")
def show_default() -> None:
    """Show the default judge."""
    with connect() as api:
        _show_default(api.get("/api/judge-default"))


@command(
    default_app,
    "set",
    example="evalkit judge-default set --model gpt-5-mini --base-url https://api.openai.com/v1",
)
def set_default(
    model: Annotated[str, typer.Option(help="The model's name at that API.")],
    base_url: Annotated[str, typer.Option(help=_URL_HELP)],
    effort: Annotated[str | None, typer.Option(help="Reasoning effort, such as low.")] = None,
) -> None:
    """Set the default judge (admins only). Experiments that have started keep theirs."""
    with connect() as api:
        judge = {"model": model, "base_url": base_url, "effort": effort}
        _show_default(api.put("/api/judge-default", judge))


@command(default_app, "clear", example="evalkit judge-default clear")
def clear_default() -> None:
    """Leave the server with no default judge (admins only)."""
    with connect() as api:
        _show_default(api.delete("/api/judge-default"))


@command(providers_app, "list", example="evalkit llm-providers list")
def list_providers() -> None:
    """List the registered providers. Keys are never shown."""
    with connect() as api:
        reply = api.get("/api/llm-providers")
    rows = [
        (each["base_url"], "stored" if each["has_key"] else None, output.when(each["updated_at"]))
        for each in reply["providers"]
    ]
    empty = "No LLM providers. An admin registers one with `evalkit llm-providers add URL`."
    output.result(reply, table(("BASE URL", "KEY", "UPDATED"), rows) if rows else empty)


@command(
    providers_app,
    "add",
    example="evalkit llm-providers add https://api.openai.com/v1 --api-key-env OPENAI_API_KEY",
)
def add_provider(
    base_url: UrlArgument,
    api_key_env: Annotated[
        str | None,
        typer.Option(metavar="NAME", help='The variable that holds its key; "" removes the key.'),
    ] = None,
) -> None:
    """Register a provider, or replace its key (admins only)."""
    body = {"base_url": base_url, "api_key": key_from(api_key_env)}
    with connect() as api:
        added = api.post("/api/llm-providers", body)
    key = "a stored key" if added["has_key"] else "no key"
    output.result(added, f"Registered {added['base_url']}, with {key}.")


@command(providers_app, "remove", example="evalkit llm-providers remove https://api.openai.com/v1")
def remove_provider(base_url: UrlArgument) -> None:
    """Forget a provider and its key (admins only)."""
    with connect() as api:
        removed = api.delete("/api/llm-providers", base_url=base_url)
    output.result(removed, f"Removed {removed['base_url']}.")


@command(verdicts_app, "clear", example="evalkit verdicts clear myagent")
def clear_verdicts(
    agent: AgentArgument,
    run: Annotated[str | None, typer.Option(help="Only this run's.")] = None,
) -> None:
    """Forget an agent's cached verdicts, so that the judge is asked again. Scores stay."""
    only = {} if run is None else {"run_id": run}
    with connect() as api:
        reply = api.delete(path("/api/agents/{}/verdicts", agent), **only)
    output.result(reply, f"Cached verdicts deleted: {reply['deleted']:,}.")
