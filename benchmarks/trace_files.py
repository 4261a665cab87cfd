"""`evalkit traces import`, `export` and `check`: python -m benchmarks.trace_files [--postgresql]"""

import argparse
import contextlib
import json
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support import postgresql
from tests.support.server import EVALKIT, Server, clean_environment
from tests.support.spans import NEW_YEAR, SECOND, export_of, order_lookup

SESSIONS, SESSIONS_AN_EXPORT, DOCUMENTS, LONG_TURNS = 12_800, 128, 2_000, 2_500


def write_spans(file, names):
    """As the Collector's file exporter does in protobuf. Each name gets a trace of four spans."""
    with file.open("wb") as stream:
        for first in range(0, len(names), SESSIONS_AN_EXPORT):
            some = enumerate(names[first : first + SESSIONS_AN_EXPORT], first)
            traces = [order_lookup(name, NEW_YEAR + 10 * n * SECOND) for n, name in some]
            body = export_of([span for trace in traces for span in trace.spans])
            stream.write(len(body).to_bytes(4, "big") + body)


def write_documents(folder, trajectory):
    folder.mkdir()
    for number in range(DOCUMENTS):
        document = trajectory | {"session_id": f"atif-{number}"}
        (folder / f"{number}.json").write_text(json.dumps(document, indent=2))


def measure(server, folder):
    api = server.login()
    login = {"EVALKIT_SERVER_URL": server.url, "EVALKIT_TOKEN": api.login.token}

    def timed(label, count, unit, *arguments):
        began = time.perf_counter()
        command = [EVALKIT, "traces", *arguments]
        subprocess.run(
            command, cwd=folder, env=clean_environment() | login, check=True, capture_output=True
        )
        taken = time.perf_counter() - began
        print(f"{label:<26}{count:>8,} {unit:<10}{taken:7.2f} s{count / taken:>10,.0f} a second")

    def held(agent):
        return api.get(f"/api/agents/{agent}/usage")["totals"]["spans"]

    for name in ("a", "b", "atif", "long"):
        api.post("/api/agents", {"name": name})
    write_spans(folder / "in.pb", [f"chat-{number}" for number in range(SESSIONS)])
    spans = (4 * SESSIONS, "spans")
    timed("import protobuf", *spans, "import", "a", "in.pb")
    timed("import protobuf again", *spans, "import", "a", "in.pb")
    timed("export protobuf", *spans, "export", "a", "-o", "out.pb")
    timed("export JSON lines", *spans, "export", "a", "-o", "out.jsonl")
    timed("import JSON lines", *spans, "import", "b", "out.jsonl")
    assert held("a") == held("b") == 4 * SESSIONS
    timed("re-read history", *spans, "mapping", "push", "b", "openinference", "--wait")
    write_documents(folder / "atif", api.get("/api/agents/a/runs/chat-0/trajectory"))
    timed("import ATIF", DOCUMENTS, "files", "import", "atif", "atif")
    assert held("atif") == DOCUMENTS
    timed("check a short session", 4, "spans", "check", "a", "chat-0")
    write_spans(folder / "long.pb", ["long"] * LONG_TURNS)
    timed("import a long session", 4 * LONG_TURNS, "spans", "import", "long", "long.pb")
    timed("check a long session", 4 * LONG_TURNS, "spans", "check", "long", "long")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true")
    with contextlib.ExitStack() as stack:
        url = None
        if parser.parse_args().postgresql:
            url = stack.enter_context(postgresql.running_cluster()).new_database()
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        measure(stack.enter_context(Server(folder, url)), folder)


if __name__ == "__main__":
    main()
