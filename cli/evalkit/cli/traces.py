"""`evalkit traces`."""

from pathlib import Path
from typing import Annotated

import typer

from evalkit.cli import mappings, output
from evalkit.cli.commands import (
    CHECK_FAILED,
    COULD_NOT_RUN,
    AgentArgument,
    command,
    connect,
    group,
)
from evalkit.cli.progress import progress
from evalkit.cli.trace_views import arrivals_text, session_text
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.terminal import counted

app = group("Check, import and export an agent's spans, and say how they are read.")
app.add_typer(mappings.app, name="mapping")

Session = Annotated[str | None, typer.Argument(help="A session's id, or a trace's id in hex.")]

_PROTOBUF_SUFFIXES = (".pb", ".binpb", ".proto", ".protobuf")


@command(app, "check", example="evalkit traces check myagent chat-42")
def check(
    agent: AgentArgument,
    session: Session = None,
    full: Annotated[bool, typer.Option("--full", help="Shorten nothing.")] = False,
) -> None:
    """Show what each span was read as, and how to mend each gap.

    Without a session, show the latest sessions and the exports that were refused. Exits with 1 if
    the session has not arrived.
    """
    with connect() as api:
        if not session:
            reply = api.get(path("/api/agents/{}/traces/check", agent))
            output.result(reply, arrivals_text(reply))
            return
        reply = api.get(path("/api/agents/{}/sessions/{}/check", agent, session))
    output.result(reply, session_text(reply, full))
    if reply["session_id"] is None:
        raise typer.Exit(CHECK_FAILED)


@command(app, "import", example="evalkit traces import myagent traces.jsonl trajectories/")
def import_traces(
    agent: AgentArgument,
    paths: Annotated[list[Path], typer.Argument(help="Files or folders.", readable=False)],
) -> None:
    """Import OTLP files (JSON, JSON lines, protobuf; gzip or zstd) and ATIF files.

    Importing a file again stores nothing twice.
    """
    from evalkit.client.traces import parts
    from evalkit.client.traces.importing import OtlpApi, find_files, import_files

    files = find_files(paths)
    with OtlpApi() as api:
        ref = api.get(path("/api/agents/{}", agent))["ref"]
        size = sum(file.stat().st_size for file in files)
        with progress("Importing", lambda done: _megabytes(size, done)) as advance:
            report = import_files(api, ref, files, advance)
    if not (report.accepted or report.errors):
        report.errors.append("found no spans, log records or ATIF trajectories")
    report.notes += [
        f"left out {counted(n, 'record')}: {why}" for why, n in report.rejected.items()
    ]
    for line in [*report.notes, *(f"error: {error}" for error in report.errors)]:
        output.note(line)
    counts = {kind: report.accepted[kind] for kind in (parts.SPANS, parts.LOGS, parts.TRAJECTORIES)}
    document: Json = {
        "agent": ref,
        "files": report.files,
        **counts,
        "rejected": report.rejected.total(),
    }
    document["rejected"] += report.dropped
    document |= {"notes": report.notes, "errors": report.errors}
    output.result(document, _imported(ref, report.dropped, *counts.values()))
    if report.errors:
        raise typer.Exit(COULD_NOT_RUN)


def _imported(ref: str, dropped: int, spans: int, logs: int, trajectories: int) -> str:
    kinds = {"span": spans, "log record": logs, "ATIF document": trajectories}
    if not (listed := [counted(count, noun) for noun, count in kinds.items() if count]):
        return "Imported nothing."
    less = f", less {dropped:,} of deleted traces" if dropped else ""
    return f"Imported {', '.join(listed)}{less}. See `evalkit traces check {ref}`."


@command(app, "export", example="evalkit traces export myagent --since 2027-01-01 -o spans.jsonl")
def export(
    agent: AgentArgument,
    file: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    session: Session = None,
    since: Annotated[str | None, typer.Option(help="Sessions that began at or after this.")] = None,
    until: Annotated[str | None, typer.Option(help="Sessions that began before this.")] = None,
    encoding: Annotated[
        str | None,
        typer.Option("--format", help="json (lines) or protobuf. By default json, unless *.pb."),
    ] = None,
) -> None:
    """Write stored spans and log records as OTLP: one session's, or all of an agent's."""
    from evalkit.client.files import replacing
    from evalkit.client.traces.exporting import export_traces

    if file.exists() and not file.is_file():
        raise Invalid(f"{file} is not a file; give --output a file's name")
    encoding = encoding or ("protobuf" if file.suffix.lower() in _PROTOBUF_SUFFIXES else "json")
    given = {"session_id": session, "since": since, "until": until, "encoding": encoding}
    query = {name: value for name, value in given.items() if value is not None}
    with connect() as api, replacing(file) as stream, progress("Exporting", _spans) as advance:
        spans, logs = export_traces(api, agent, query, stream, advance)
    output.result(
        {"file": str(file), "format": encoding, "spans": spans, "log_records": logs},
        f"Wrote {counted(spans, 'span')} and {counted(logs, 'log record')} to {file}.",
    )


def _spans(done: int) -> str:
    return counted(done, "span")


def _megabytes(total: int, done: int) -> str:
    return f"{done / 1e6:,.0f} of {max(done, total) / 1e6:,.0f} MB"
