"""Tells the script that measures Phoenix and MLflow how to start and read evalkit."""

import importlib
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "shared" / "bench"))
peers = importlib.import_module("peers")

PASSWORD = "only for a benchmark on loopback"
AGENT = "/api/agents/bench"
EXPERIMENT = f"""
import json, os, pathlib, time, httpx
login = {{"username": "admin", "password": "{PASSWORD}"}}
token = httpx.post(os.environ["URL"] + "/api/login", json=login).json()["token"]
os.environ.update(EVALKIT_SERVER_URL=os.environ["URL"], EVALKIT_TOKEN=token)
# An agent with no exporter's token, so that scoring need not wait for other processes' spans.
headers = {{"authorization": "Bearer " + token}}
httpx.post(os.environ["URL"] + "/api/agents", json={{"name": "code"}}, headers=headers)
cases = [dict(id=f"c{{n}}", input=str(n), evaluators=dict(equals=str(n))) for n in range(200)]
pathlib.Path("evalkit.yaml").write_text("cases: cases")
pathlib.Path("cases/bench").mkdir(parents=True)
pathlib.Path("cases/bench/cases.yaml").write_text(json.dumps(cases))
from evalkit.sdk import run_experiment, tracing
tracer = tracing.register(agent="code").get_tracer("bench")
def task(input):
    with tracer.start_as_current_span("task", attributes={{"openinference.span.kind": "AGENT"}}):
        return input
began = time.perf_counter()
assert run_experiment("bench", "code", task).outcomes["passed"] == 200
print(time.perf_counter() - began)
"""


class Evalkit(peers.Peer):
    package, cli, health = "evalkit-py", "evalkit", "/api/health"
    imports = ("evalkit.sdk",)
    experiment = EXPERIMENT

    def settings(self):
        database = {"EVALKIT_DATABASE_URL": peers.PG_URL} if self.args.db == "postgres" else {}
        return {"EVALKIT_ADMIN_PASSWORD": PASSWORD, **database}

    def command(self):
        ports = ["--http-port", str(peers.HTTP_PORT), "--grpc-port", str(peers.GRPC_PORT)]
        return ["evalkit", "serve", "--data-dir", str(self.work), *ports]

    def start(self):
        """The peers run without logins, so only evalkit's cold start has these steps."""
        super().start()
        if not self.headers:
            login = self._post("/api/login", username="admin", password=PASSWORD)
            self.http.headers["authorization"] = f"Bearer {login['token']}"
            self._post("/api/agents", name="bench")
            self.headers = {"authorization": f"Bearer {self._post(f'{AGENT}/tokens')['token']}"}

    def _post(self, route, **body):
        return self.http.post(route, json=body).raise_for_status().json()

    def stored(self):
        return self.get(f"{AGENT}/usage")["totals"]["spans"]

    def lists(self):
        return {"traces": lambda: self.get(f"{AGENT}/runs", limit=peers.PAGE)["runs"]}

    def spans(self, session):
        [export] = self.get(f"{AGENT}/traces/export", session_id=session.trace_id)["json"]
        scopes = [scope for sent in export["resourceSpans"] for scope in sent["scopeSpans"]]
        return [span for scope in scopes for span in scope["spans"]]

    def tokens(self, session):
        run = self.get(f"{AGENT}/runs/{session.session_id}")["summary"]
        return run["prompt_tokens"] + run["completion_tokens"]
