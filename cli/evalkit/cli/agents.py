"""`evalkit agents`."""

from typing import Annotated, Any

import typer

from evalkit.cli import output
from evalkit.cli.commands import AgentArgument, command, connect, group
from evalkit.cli.mapping_files import MappingOption, read_mapping
from evalkit.cli.registered import ApiKeyEnv, Archived, key_from, marked, placed
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid
from evalkit.domain.terminal import table

app = group("Create, change, show and archive agents.")

Source = Annotated[
    str | None,
    typer.Option(help="otel: trajectories are built from spans. atif: the agent returns them."),
]
HarnessUrl = Annotated[
    str | None, typer.Option(help="Its Harness API. Without one, your own code drives it.")
]
Provides = Annotated[
    list[str] | None,
    typer.Option(help="What a code-driven agent's runs carry, such as thinking=true."),
]


@command(app, "create", example="evalkit agents create myagent --trajectory-source otel")
def create(
    name: Annotated[str, typer.Argument(help="The new agent's name.")],
    workspace: Annotated[str | None, typer.Option(help="By default your own.")] = None,
    trajectory_source: Source = None,
    mapping: MappingOption = None,
    harness_url: HarnessUrl = None,
    provides: Provides = None,
    api_key_env: ApiKeyEnv = None,
) -> None:
    """Create an agent. By default its spans are read with the `auto` mapping."""
    body = _settings(trajectory_source, mapping, harness_url, provides)
    body |= placed(name, workspace) | {"api_key": key_from(api_key_env)}
    with connect() as api:
        agent = api.post("/api/agents", body)
    output.result(agent, f"Created agent {agent['ref']}.")


@command(app, "edit", example="evalkit agents edit myagent --trajectory-source otel")
def edit(
    agent: AgentArgument,
    trajectory_source: Source = None,
    mapping: MappingOption = None,
    harness_url: HarnessUrl = None,
    provides: Provides = None,
    api_key_env: ApiKeyEnv = None,
) -> None:
    """Change an agent. Switching to otel without --mapping reuses its last mapping."""
    body = _settings(trajectory_source, mapping, harness_url, provides)
    body["api_key"] = key_from(api_key_env)
    with connect() as api:
        _show(api.patch(path("/api/agents/{}", agent), body))


@command(app, "list", example="evalkit agents list --workspace dev")
def list_agents(
    workspace: Annotated[str | None, typer.Option(help="By default all that you may read.")] = None,
    archived: Archived = False,
) -> None:
    """List agents."""
    with connect() as api:
        reply = api.get("/api/agents", workspace=workspace, archived=archived)
    rows = [(marked(a), a["trajectory_source"], _driver(a)) for a in reply["agents"]]
    empty = "No agents yet. Create one with `evalkit agents create NAME`."
    output.result(reply, table(("AGENT", "TRAJECTORIES", "DRIVEN BY"), rows) if rows else empty)


@command(app, "show", example="evalkit agents show myagent")
def show(agent: AgentArgument) -> None:
    """Show an agent."""
    with connect() as api:
        _show(api.get(path("/api/agents/{}", agent)))


@command(app, "archive", example="evalkit agents archive myagent")
def archive(agent: AgentArgument) -> None:
    """Hide an agent, and refuse its exports, new tokens and new runs. Its history stays."""
    with connect() as api:
        archived = api.post(path("/api/agents/{}/archive", agent))
    output.result(archived, f"Archived agent {archived['ref']}.")


@command(app, "restore", example="evalkit agents restore myagent")
def restore(agent: AgentArgument) -> None:
    """Bring back an archived agent. Its tokens work again."""
    with connect() as api:
        restored = api.post(path("/api/agents/{}/restore", agent))
    output.result(restored, f"Restored agent {restored['ref']}.")


def _settings(
    source: str | None, mapping: str | None, harness_url: str | None, provides: list[str] | None
) -> dict[str, Any]:
    flags = {}
    for pair in provides or ():
        name, _, value = pair.partition("=")
        if value.lower() not in ("true", "false"):
            raise Invalid(f'--provides takes NAME=true or NAME=false, not "{pair}"')
        flags[name] = value.lower() == "true"
    return {
        "trajectory_source": source,
        "mapping": read_mapping(mapping),
        "harness_url": harness_url,
        "provides": flags,
    }


def _driver(agent: dict[str, Any]) -> str:
    return str(agent["harness_url"] or "your code")


def _show(agent: dict[str, Any]) -> None:
    provided = [name for name, given in agent["provides"].items() if given]
    lines = {
        "Agent": marked(agent),
        "Driven by": _driver(agent),
        "API key": "stored" if agent["has_api_key"] else None,
        "Trajectories": agent["trajectory_source"],
        "Mapping": f"version {agent['mapping_version']}",
        "Provides": ", ".join(provided) or None,
        "Created": output.when(agent["created_at"]),
    }
    output.result(agent, output.fields(lines))
