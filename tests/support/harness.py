"""A real HTTP server that speaks the Harness API, and misbehaves as each run's input says."""

import hashlib
import json
import re
import secrets
import threading
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

from tests.support.experiments import Bench
from tests.support.server import unique

KEY = "the-harness-key"
PDF = b"%PDF \r\n\0\xff"
ATIF = {
    "schema_version": "ATIF-v1.8",
    "agent": {"name": "bot", "version": "1"},
    "steps": [
        {"step_id": 1, "source": "user", "message": "Hi"},
        {"step_id": 2, "source": "agent", "message": "Done.", "metrics": {"cost_usd": 1.0}},
    ],
}


def case(id, evaluators=None, **script):
    """`script` gives, by call, what to answer in place of the proper reply; see `FakeHarness`."""
    return {"id": id, "input": script, "evaluators": evaluators or {"contains": "Done"}}


class FakeHarness(ThreadingHTTPServer):
    """A run's input may hold, under `start`, `status`, `stop`, `trajectory`, `files` or `file`, a
    list of replies to give in turn. The last is repeated, and None is the proper one. A reply is a
    dict with any of `code`, `headers` and `body`, or one of "hang", "drop", "drip" and "flood".

    A run with `held` goes on until `release` is set. `fields` are added to its last status.
    One that is stopped ends as `stopped_as`.
    """

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.capabilities = {
            "provides": {"trajectory": True, "workspace": True, "artifacts": True},
            "accepts": {"files": True, "stop": True, "model": True},
        }
        self.runs, self.by_key, self.calls, self.paths, self.keys = {}, {}, Counter(), [], set()
        self.release, self.closing = threading.Event(), threading.Event()
        self.script = {}
        """Used where a run's input says nothing, and for `capabilities` and `listing`."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on bad replies."""

    def started(self):
        """How many runs each case has had."""
        return Counter(run.request["metadata"]["case_id"] for run in list(self.runs.values()))

    def stopped(self):
        return {r.request["metadata"]["case_id"] for r in list(self.runs.values()) if r.stopped}

    def add_run(self, request, body=b""):
        run = SimpleNamespace(id=f"run/{secrets.token_hex(4)}", request=request, body=body)
        run.stopped, run.created_at = False, datetime.now(UTC).isoformat()
        self.runs[run.id] = run
        return run

    def status(self, run):
        script = run.request["input"]
        if run.stopped:
            return {"run_id": run.id, "status": script.get("stopped_as", "cancelled")}
        if script.get("held") and not self.release.is_set():
            return {"run_id": run.id, "status": "running"}
        done = {"status": "completed", "answer": "Done.", "artifacts": []}
        return {"run_id": run.id, **done, **script.get("fields", {})}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        harness = self.server
        if harness.closing.is_set():
            self.send("drop")
            return
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        harness.paths.append(self.path)
        harness.keys.add(self.headers["x-api-key"])
        match self.command, [unquote(part) for part in urlsplit(self.path).path.split("/")[1:]]:
            case "GET", ["capabilities"]:
                self.send(self.scripted("capabilities") or {"body": harness.capabilities})
            case "POST", ["runs"]:
                self.start(body)
            case "GET", ["runs"]:
                runs = [harness.status(r) | {"created_at": r.created_at} for r in self.runs()]
                self.send(self.scripted("listing") or {"body": {"runs": runs}})
            case _, ["runs", id, *rest] if id in harness.runs:
                self.about(harness.runs[id], rest)
            case _:
                self.send({"code": 404})

    do_POST = do_GET

    def runs(self):
        return reversed(list(self.server.runs.values()))

    def start(self, body):
        harness, key = self.server, self.headers["idempotency-key"]
        request = json.loads(re.search(rb'\{"input".*\}', body)[0])
        reply = self.scripted("start", request)
        if isinstance(reply, dict) and reply.get("code", 200) in (400, 429):
            return self.send(reply)
        if not (harness.capabilities["accepts"].get("idempotency_key") and key in harness.by_key):
            harness.by_key[key] = harness.add_run(request, body)
        return self.send(reply or {"body": {"run_id": harness.by_key[key].id, "status": "queued"}})

    def about(self, run, rest):
        name = "file" if len(rest) > 1 else rest[0] if rest else "status"
        if reply := self.scripted(name, run.request):
            return self.send(reply)
        run.stopped |= name == "stop"
        files = [{"path": "out/report é.md", "size": 9}, {"path": "log.txt", "size": 9}]
        proper = {"status": self.server.status(run), "trajectory": ATIF, "files": {"files": files}}
        return self.send({"body": (proper | {"file": "All done.", "stop": {}})[name]})

    def scripted(self, name, request=None):
        script = self.server.script | (request["input"] if request else {})
        counted = name, request and request["metadata"]["case_id"]
        self.server.calls[counted] += 1
        replies = script.get(name) or [None]
        return replies[min(self.server.calls[counted], len(replies)) - 1]

    def send(self, reply):
        if isinstance(reply, str):
            self.close_connection = True
            return self.misbehave(reply)
        body = reply.get("body", "")
        text = body if isinstance(body, str | bytes) else json.dumps(body)
        content = text if isinstance(text, bytes) else text.encode()
        self.send_response(reply.get("code", 200))
        for name, value in ({"content-length": len(content)} | reply.get("headers", {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        return self.wfile.write(content)

    def misbehave(self, how):
        if how == "hang":
            self.server.closing.wait()
        elif how != "drop":
            self.send_response(200)
            self.end_headers()
            with suppress(OSError):
                while not self.server.closing.wait(0.1 if how == "drip" else 0):
                    self.wfile.write(b" " * (1 if how == "drip" else 1 << 20))

    def log_message(self, *_):
        pass


class HarnessBench(Bench):
    """A project whose agent has a Harness API: shared if there is a `workspace`, else personal."""

    def __init__(self, api, cli, url, workspace=None, **fields):
        agent = {"name": unique("bot"), "harness_url": url, **fields}
        if workspace:
            agent |= {"workspace": workspace, "api_key": KEY}
        super().__init__(api, api.post("/api/agents", agent)["ref"])
        self.cli = cli
        with open("evalkit.yaml", "a") as project, open(".env", "w") as keys:  # noqa: PTH123
            project.write(f"credentials:\n  agents: {{{agent['name']}: 'env:BOT_KEY'}}\n")
            keys.write(f"BOT_KEY={KEY}\n")

    def run(self, *options):
        """The scorecard, as `evalkit run` prints it."""
        card = self.cli.json("run", self.dataset, "--agent", self.agent, *options)
        return SimpleNamespace(**card)

    def refusal(self, *options):
        return self.cli.error("run", self.dataset, "--agent", self.agent, *options)

    def outcomes(self, experiment_id):
        return {run["case_id"]: run["outcome"] for run in self.results(experiment_id)}


def with_fixture(bench):
    Path("fixtures").mkdir()
    Path("fixtures", "q3 pack.pdf").write_bytes(PDF)
    entry = {"key": "q3 pack.pdf", "sha256": hashlib.sha256(PDF).hexdigest(), "context": "Q3"}
    (bench.folder / "fixtures.yaml").write_text(json.dumps({"fixtures": [entry]}))
    bench.write(case("a", big=2**60 + 1) | {"fixtures": ["q3 pack.pdf"]})
