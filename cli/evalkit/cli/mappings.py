"""`evalkit traces mapping`."""

import json
import time
from typing import Annotated, Any

import typer

from evalkit.cli import output
from evalkit.cli.commands import CHECK_FAILED, AgentArgument, command, connect, group
from evalkit.cli.mapping_files import read_mapping
from evalkit.cli.trace_views import session_text
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid
from evalkit.domain.terminal import counted, one_line, table

app = group("Say how an agent's spans are read.")

_POLL_SECONDS = 0.1
_REPORT_SECONDS = 5


@command(app, "push", example="evalkit traces mapping push myagent mapping.json --preview chat-42")
def push(
    agent: AgentArgument,
    mapping: Annotated[str, typer.Argument(help="A mapping file, or a preset's name.")],
    preview: Annotated[
        str | None,
        typer.Option(metavar="SESSION", help="Save nothing; show how it would read this session."),
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Until history is read again.")] = False,
) -> None:
    """Make a mapping the agent's active one. Stored spans are read again in the background."""
    body = {"mapping": read_mapping(mapping)}
    if preview is not None:
        _preview(agent, preview, body)
        return
    route = path("/api/agents/{}/mappings", agent)
    with connect() as api:
        reply = api.post(route, body)
        due = time.monotonic() + _REPORT_SECONDS
        while wait and not reply["rereading"]["finished"]:
            time.sleep(_POLL_SECONDS)
            reply["rereading"] = api.get(route)["rereading"]
            if time.monotonic() >= due:
                due += _REPORT_SECONDS
                output.note(_rereading(reply["rereading"]))
    state = "is now active" if reply["created"] else "already says this"
    lines = [f"Version {reply['version']} of the mapping of {reply['agent']} {state}."]
    lines.append(_rereading(reply["rereading"]))
    if not reply["rereading"]["finished"]:
        lines.append(f"`evalkit traces mapping list {reply['agent']}` shows the progress.")
    output.result(reply, "\n".join(lines))


def _preview(agent: str, session: str, body: dict[str, Any]) -> None:
    if not session:
        raise Invalid("--preview takes a session's id; `evalkit traces check AGENT` lists them")
    with connect() as api:
        check = api.post(path("/api/agents/{}/sessions/{}/preview", agent, session), body)
    output.result(check, f"{session_text(check, False)}\n\nThis is a preview: nothing was saved.")
    if check["session_id"] is None:
        raise typer.Exit(CHECK_FAILED)


@command(app, "list", example="evalkit traces mapping list myagent")
def list_versions(agent: AgentArgument) -> None:
    """List the versions of an agent's mapping, and how far history has been read again."""
    with connect() as api:
        reply = api.get(path("/api/agents/{}/mappings", agent))
    rows = [
        (
            f"{v['version']}{' (active)' if v['active'] else ''}",
            output.when(v["created_at"]),
            v["created_by"],
            ", ".join(v["extends"]) or None,
            v["rules"],
            one_line(v["description"], 60),
        )
        for v in reply["versions"]
    ]
    versions = table(("VERSION", "PUSHED", "BY", "EXTENDS", "OWN RULES", "DESCRIPTION"), rows)
    presets = f"Presets: {', '.join(reply['presets'])}."
    output.result(reply, f"{versions}\n\n{_rereading(reply['rereading'])}\n{presets}")


@command(app, "show", example="evalkit traces mapping show myagent --version 2 > mapping.json")
def show(
    agent: Annotated[str | None, typer.Argument(help="NAME or NAME@WORKSPACE.")] = None,
    version: Annotated[int | None, typer.Option(help="By default the active one.")] = None,
    preset: Annotated[str | None, typer.Option(help="A preset, in place of an agent.")] = None,
) -> None:
    """Print a version of an agent's mapping, or a preset."""
    if bool(agent) == bool(preset) or (preset and version is not None):
        raise Invalid("name either an agent, with or without --version, or a --preset")
    with connect() as api:
        if preset:
            document = api.get(path("/api/mapping-presets/{}", preset))
        else:
            if version is None:
                version = api.get(path("/api/agents/{}", agent))["mapping_version"]
            document = api.get(path("/api/agents/{}/mappings/{}", agent, version))
    output.result(document, json.dumps(document, indent=2))


def _rereading(state: dict[str, Any]) -> str:
    if state["finished"]:
        return "Every stored trace has been read with the active version."
    if state["traces_total"] is None:
        return "Reading stored traces again: about to begin."
    total = counted(state["traces_total"], "trace")
    return f"Reading stored traces again: {state['traces_done']:,} of {total}."
