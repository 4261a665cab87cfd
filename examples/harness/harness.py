"""A complete Harness API around a toy agent, on Python's standard library.

    HARNESS_API_KEY=secret python harness.py --port 8700

With --otel it exports spans in place of serving trajectories. That needs the packages
opentelemetry-sdk and opentelemetry-exporter-otlp-proto-http, and the OTEL_EXPORTER_OTLP_* settings.
"""

import argparse
import email.policy
import hmac
import json
import os
import re
import threading
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from urllib.request import urlopen

KEY = os.environ["HARNESS_API_KEY"]
PAGE = 100


@dataclass
class Run:
    request: dict
    files: dict[str, bytes]
    """The workspace. A real agent would have a folder."""
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    state: dict = field(default_factory=lambda: {"status": "running"})
    steps: list[dict] = field(default_factory=list)
    stop: threading.Event = field(default_factory=threading.Event)


runs: dict[str, Run] = {}
by_key: dict[str, Run] = {}
lock = threading.Lock()
tracer = None


def agent(run: Run) -> dict:
    """Put your own agent here. This one quotes the line of its files that best fits a question."""
    question, model = run.request["input"]["question"], run.request.get("model", "word-overlap")
    if run.stop.wait(0.5):  # Stands for the model's time.
        return {"status": "cancelled"}
    words = set(re.findall(r"\w+", question.lower()))
    lines = b"\n".join(run.files.values()).decode(errors="replace").splitlines()
    best = max(lines, key=lambda line: len(words & {*re.findall(r"\w+", line.lower())}), default="")
    answer = best or "I could not find that."
    run.files["answer.md"] = f"# {question}\n\n{answer}\n".encode()
    call = {"tool_call_id": "1", "function_name": "search_files", "arguments": {"query": question}}
    result = {"results": [{"source_call_id": "1", "content": best}]}
    run.steps += [
        {"source": "user", "message": question},
        {"source": "agent", "message": "", "tool_calls": [call], "observation": result},
        {"source": "agent", "message": answer, "model_name": model},
    ]
    if tracer:
        trace(run.id, question, best, answer)
    artifacts = [{"path": "answer.md"}]
    return {"status": "completed", "answer": answer, "model": model, "artifacts": artifacts}


def trace(run_id: str, question: str, found: str, answer: str) -> None:
    """What an instrumented framework would emit. Only `session.id` is the harness's own part."""
    kind = "openinference.span.kind"
    root = {kind: "AGENT", "session.id": run_id, "input.value": question, "output.value": answer}
    tool = {kind: "TOOL", "tool.name": "search_files", "output.value": found}
    with tracer.start_as_current_span("agent", attributes=root):
        tool["input.value"] = json.dumps({"query": question})
        tracer.start_span("search_files", attributes=tool).end()


def work(run: Run) -> None:
    try:
        for file in run.request["files"]:
            if "url" in file:
                with urlopen(file["url"], timeout=60) as reply:
                    run.files[file["name"]] = reply.read()
        run.state = agent(run)
    except Exception as error:
        run.state = {"status": "failed", "error": repr(error)}


def capabilities() -> dict:
    provides = {"trajectory": not tracer, "workspace": True, "artifacts": True, "run_listing": True}
    accepts = dict.fromkeys(("files", "file_urls", "stop", "model", "idempotency_key"), True)
    fields = {"question": {"type": "string"}}
    schema = {"type": "object", "properties": fields, "required": ["question"]}
    return {"provides": provides, "accepts": accepts, "input_schema": schema}


def start(content_type: str, body: bytes, key: str | None) -> dict:
    files = {}
    if content_type.startswith("multipart/"):
        whole = f"content-type: {content_type}\r\n\r\n".encode() + body
        for part in email.message_from_bytes(whole, policy=email.policy.HTTP).iter_parts():
            if part.get_filename():
                files[part.get_filename()] = part.get_payload(decode=True)
            else:
                body = part.get_payload(decode=True)
    with lock:
        if not (run := by_key.get(key)):
            run = Run(json.loads(body), files)
            runs[run.id] = by_key[key or run.id] = run
            threading.Thread(target=work, args=(run,), daemon=True).start()
    return {"run_id": run.id, "status": run.state["status"]}


def listing(query: dict) -> dict:
    since = datetime.fromisoformat(query.get("since", "0001-01-01T00:00Z"))
    until = datetime.fromisoformat(query.get("cursor") or query.get("until", "9999-01-01T00:00Z"))
    found = [run for run in reversed(list(runs.values())) if since <= run.created_at < until]
    page = [
        {"run_id": run.id, "status": run.state["status"], "created_at": run.created_at.isoformat()}
        for run in found[:PAGE]
    ]
    return {"runs": page, "next_cursor": page[-1]["created_at"] if len(found) > PAGE else None}


def about(run: Run, method: str, rest: list[str]) -> dict | bytes | None:
    match method, rest:
        case "GET", []:
            return {"run_id": run.id, **run.state}
        case "POST", ["stop"]:
            run.stop.set()
            return {}
        case "GET", ["trajectory"]:
            steps = [step | {"step_id": n} for n, step in enumerate(run.steps, 1)]
            named = {"name": "notes", "version": "1"}
            return {"schema_version": "ATIF-v1.8", "agent": named, "steps": steps}
        case "GET", ["files"]:
            return {"files": [{"path": k, "size": len(v)} for k, v in dict(run.files).items()]}
        case "GET", ["files", *path]:
            return run.files.get("/".join(path))
    return None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not hmac.compare_digest(self.headers.get("x-api-key", "").encode(), KEY.encode()):
            return self.reply(401, {"error": "wrong key"})
        url, found = urlsplit(self.path), None
        match self.command, [unquote(part) for part in url.path.split("/")[1:]]:
            case "GET", ["capabilities"]:
                found = capabilities()
            case "POST", ["runs"]:
                found = start(self.headers["content-type"], body, self.headers["idempotency-key"])
            case "GET", ["runs"]:
                found = listing(dict(parse_qsl(url.query)))
            case method, ["runs", id, *rest] if id in runs:
                found = about(runs[id], method, rest)
        return self.reply(404, {"error": "not found"}) if found is None else self.reply(200, found)

    do_POST = do_GET

    def reply(self, status: int, content: dict | bytes) -> None:
        is_file = isinstance(content, bytes)
        body = content if is_file else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("content-type", f"application/{'octet-stream' if is_file else 'json'}")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, *_: object) -> None:
        pass


def otel_tracer():
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider.get_tracer("notes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8700)
    parser.add_argument("--otel", action="store_true")
    options = parser.parse_args()
    tracer = otel_tracer() if options.otel else None
    ThreadingHTTPServer.request_queue_size = 1024
    server = ThreadingHTTPServer(("127.0.0.1", options.port), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
