"""`evalkit agents`."""

from typing import Annotated, Any

import typer

from evalkit.cli import output
from evalkit.cli.commands import AgentArgument, command, connect, group
from evalkit.cli.mapping_files import MappingOption, read_mapping
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid
from evalkit.domain.terminal import table

app = group("Create, change and show agents.")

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
) -> None:
    """Create an agent. By default its spans are read with the `auto` mapping."""
    name, _, named_workspace = name.partition("@")
    if workspace and named_workspace and workspace != named_workspace:
        raise Invalid(f'the name says workspace "{named_workspace}" and --workspace "{workspace}"')
    body = _settings(trajectory_source, mapping, harness_url, provides)
    body |= {"name": name, "workspace": workspace or named_workspace}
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
) -> None:
    """Change an agent. Switching to otel without --mapping reuses its last mapping."""
    body = _settings(trajectory_source, mapping, harness_url, provides)
    with connect() as api:
        _show(api.patch(path("/api/agents/{}", agent), body))


@command(app, "list", example="evalkit agents list --workspace dev")
def list_agents(
    workspace: Annotated[str | None, typer.Option(help="By default all that you may read.")] = None,
) -> None:
    """List agents."""
    with connect() as api:
        reply = api.get("/api/agents", workspace=workspace)
    rows = [(a["ref"], a["trajectory_source"], _driver(a)) for a in reply["agents"]]
    empty = "No agents yet. Create one with `evalkit agents create NAME`."
    output.result(reply, table(("AGENT", "TRAJECTORIES", "DRIVEN BY"), rows) if rows else empty)


@command(app, "show", example="evalkit agents show myagent")
def show(agent: AgentArgument) -> None:
    """Show an agent."""
    with connect() as api:
        _show(api.get(path("/api/agents/{}", agent)))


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
        "Agent": agent["ref"],
        "Driven by": _driver(agent),
        "Trajectories": agent["trajectory_source"],
        "Mapping": f"version {agent['mapping_version']}",
        "Provides": ", ".join(provided) or None,
        "Created": output.when(agent["created_at"]),
    }
    output.result(agent, output.fields(lines))
