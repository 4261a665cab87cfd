"""A small store with something of every kind, made and read through the public API."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from sqlalchemy import select

from evalkit.client.routes import path
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.runs import segments
from tests.support.datasets import listed
from tests.support.server import eventually
from tests.support.spans import (
    NEW_YEAR,
    SECOND,
    Trace,
    Traced,
    assistant,
    result,
    user,
)
from tests.support.stored import database_of
from tests.support.team import PASSWORD

KEPT = Path(__file__).parents[1] / "kept_stores"
"""A folder for each release, with this store as that release wrote it."""
SECRET_KEY = "the key of the kept stores"

AGENT, DATASET = "support@dev", "orders@dev"
FIXTURE = bytes(range(256)) * 8
URL = "http://127.0.0.1:9/never-called"
RULE = {"evaluators": {"contains": ["shipped"]}, "settle_seconds": 0}
CASES = [
    {"id": "late", "input": {"question": "Où est A-1?"}, "expected": 2**64 + 1, "tags": ["smoke"]},
    {"id": "lost", "input": "It never came.", "evaluators": {"rubric": ["It is polite"]}},
]


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def send_session(traced, session, text, end_user, start=NEW_YEAR):
    """With `text` in each place that a span or a log record has for it."""
    trace = Trace(start)
    root = trace.agent(session, f"Where is {text}?", text, more={"user.id": end_user})
    call = assistant(None, ("call-1", text, {"id": text}))
    trace.model([user(text)], call, root, more={"llm.model_name": text})
    trace.tool(text, {"id": text}, text, root)
    trace.model([user(text), call, result("call-1", text)], assistant(text), root)
    traced.send(trace.spans[:2], {"host.name": text})
    traced.send(trace.spans[2:])
    record = {"trace_id": trace.id, "span_id": root.span_id, "body": {"string_value": text}}
    logs = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": [record]}]}])
    assert traced.post(logs.SerializeToString(), "/v1/logs").status_code == 200
    return trace


def add_app_run(traced, session, text, end_user):
    """The agent needs the rule "shipped"."""
    api, agent = traced.api, traced.agent
    trace = send_session(traced, session, text, end_user)
    _add_verdict(api, agent, session, text)
    given = {"rating": 1, "comment": text, "user": end_user}
    api.post("/api/feedback", {"agent": agent, "session_id": session, **given})
    shown = path("/api/agents/{}/runs/{}", agent, session)
    eventually(lambda: [s for s in api.get(shown)["online_scores"] if not s["stale"]])
    return trace


def add_experiment(traced, dataset, runs):
    """A finished one. `runs` gives each of `CASES` a run id, a text and an end user."""
    api, selection = traced.api, {"agent": traced.agent, "dataset": dataset}
    digest = api.post("/api/experiment-plans", selection)["digest"]
    setup = {"driver": "sdk", "repetitions": 1}
    wanted = {"selection": selection, "digest": digest, "setup": setup}
    id = api.post("/api/experiments", wanted)["experiment_id"]
    pinned = api.get(f"/api/experiments/{id}/plan")["cases"]
    for planned, (run_id, text, end_user) in zip(pinned, runs, strict=True):
        case = planned["case"]
        send_session(traced, session := f"session of {text}", text, end_user)
        run = {
            "case_id": case["id"],
            "case_hash": planned["hash"],
            "repetition": 1,
            "run_id": run_id,
        }
        run |= {"answer": text, "output": {"said": text}, "error": text, "session_ids": [session]}
        run |= {"traced": True, "spans": 4, "trajectory": traced.trajectory(session)}
        digest = sha256(content := f"A file on {text}".encode())
        api.request("PUT", f"/api/experiments/{id}/artifacts/{digest}", content=content)
        file = {"path": f"{text}.txt", "size": len(content)}
        run |= {"artifacts": [file | {"sha256": digest}]}
        run |= {"workspace": {"files": [file], "problem": ""}}
        for passed in (True, case["id"] == "late"):
            ruling = {"passed": passed, "reason": f"It says {text}, so {passed}"}
            score = {"status": "scored", "score": float(passed), **ruling}
            score["criteria"] = [{"text": "It is polite", **ruling}]
            scored = [run | {"scores": {"rubric": score}}]
            api.post(f"/api/experiments/{id}/runs", {"attempt": 1, "runs": scored})
        api.put(f"/api/experiments/{id}/runs/{run_id}/labels", {"passed": True, "note": text})
        _add_verdict(api, traced.agent, run_id, text)
    api.post(f"/api/experiments/{id}/finish", {"attempt": 1})
    return id


def _add_verdict(api, agent, run_id, text):
    verdict = {"run_id": run_id, "verdict": {"passed": True, "reason": text}}
    api.put(f"/api/agents/{agent}/verdicts/{sha256(run_id.encode())}", verdict)


def add_indexed_runs(server, traced):
    """Enough runs after New Year to be indexed with those before them, once they are."""
    traces = [Trace(NEW_YEAR + 60 * n * SECOND) for n in range(1, 211)]
    traced.send([trace.agent(f"many-{n}", f"Question {n}") for n, trace in enumerate(traces)])
    name, _, _ = traced.agent.partition("@")
    built = select(segments).join(agents, agents.c.id == segments.c.agent_id).filter_by(name=name)
    with database_of(server) as database, database.read() as connection:
        eventually(lambda: connection.execute(built.where(segments.c.runs > 0)).all())


def fill(server):
    """Fill a new server. Return the routes that read it all back."""
    with server.login() as api:
        _add_accounts(api)
        _add_cases(server, api)
        traced = Traced(api, AGENT)
        with traced.http:
            api.put(f"/api/agents/{AGENT}/rules/shipped", RULE)
            trace = add_app_run(traced, "chat/1 ü", "A-1", "shopper")
            first = add_experiment(traced, DATASET, [("r1", "A-2", "x"), ("r2", "A-3", "y")])
            second = add_experiment(traced, DATASET, [("r3", "A-4", "x"), ("r4", "A-5", "y")])
            api.delete(f"/api/agents/{AGENT}/runs/r3")
            assert traced.post(b"not OTLP").status_code == 400
        busy = Traced(api, api.post("/api/agents", {"name": "busy"})["ref"])
        with busy.http:
            add_indexed_runs(server, busy)
        api.put("/api/agents/deployed@dev/retention", {"days": 30})
        api.put(f"/api/agents/{AGENT}/redaction", {"keys": ["ssn"], "patterns": [r"\d{16}"]})
    return _routes(trace, first, second)


def _add_accounts(api):
    for workspace in ("dev", "prod"):
        api.post("/api/workspaces", {"name": workspace})
    for name in ("reviewer", "leaver"):
        api.post("/api/users", {"username": name, "password": PASSWORD})
    api.post("/api/users/leaver/disable")
    api.post("/api/workspaces/dev/members", {"username": "reviewer", "roles": ["reviewer"]})
    api.post("/api/service-tokens", {"name": "ci", "workspace": "dev"})
    api.post("/api/agents", {"name": "support", "workspace": "dev", "mapping": "openinference"})
    keyed = {"workspace": "dev", "api_key": "a-stored-key"}
    api.post("/api/agents", keyed | {"name": "deployed", "harness_url": URL})
    api.post("/api/evaluators", keyed | {"name": "citations", "endpoint": URL})
    api.post("/api/llm-providers", {"base_url": URL, "api_key": "a-stored-key"})
    api.put("/api/judge-default", {"model": "small", "base_url": URL})
    # Prices of its own, so that no answer changes with the public ones.
    for model in ("gpt-4o-mini", "A-1"):
        api.put(f"/api/prices/{model}", {"input": 0.5, "output": 2})


def _add_cases(server, api):
    api.request("PUT", f"/api/fixtures/sha256/{sha256(FIXTURE)}", content=FIXTURE)
    with_file = CASES[0] | {"fixtures": [{"key": "order.bin", "sha256": sha256(FIXTURE)}]}
    overlay = {"name": "strict", "cases": [{"id": "late", "evaluators": {"contains": ["A-1"]}}]}
    # The overlay is older than its base, so its row refers to a later one.
    for dataset in ("strict@dev", "orders@prod", "strict@prod"):
        api.post("/api/datasets", {"dataset": dataset})
    for dataset in (
        {"name": "orders", "cases": CASES},
        {"name": "orders", "cases": [with_file]},
        overlay | {"extends": "orders"},
    ):
        api.post("/api/sync", {"workspace": "dev", "datasets": [dataset], "actor": "author"})
    api.put("/api/workspaces/dev/promote-to", {"target": "prod"})
    late, lost = (
        {"cases": [{"id": id, "review_hash": case["review_hash"]}]}
        for id, case in listed(api, DATASET).items()
    )
    api.post(f"/api/datasets/{DATASET}/review/request", lost)
    with server.login("reviewer", PASSWORD) as reviewer:
        reviewer.post(f"/api/datasets/{DATASET}/cases/late/comments", {"text": "Why the file?"})
        reviewer.post(f"/api/datasets/{DATASET}/review/approve", late)


def _routes(trace, first, second):
    agent, chat = f"/api/agents/{AGENT}", path("/api/agents/{}/runs/{}", AGENT, "chat/1 ü")
    whole = "users workspaces workspaces/dev/members service-tokens agents tokens evaluators"
    whole += " datasets review/queue experiments prices judge-default llm-providers"
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return [
        *[f"/api/{route}" for route in whole.split()],
        f"/api/audit?until={now}",
        f"/api/fixtures/sha256/{sha256(FIXTURE)}",
        *[
            f"/api/datasets/{dataset}/{part}"
            for dataset in (DATASET, "strict@dev", "orders@prod")
            for part in ("versions", "cases?content=true", "cases/late")
        ],
        *[f"{agent}/{part}" for part in ("data-policy", "rules", "mappings", "runs", "runs/r1")],
        *[f"{agent}/usage?by={by}" for by in ("day", "user", "tool", "model")],
        f"{agent}/runs?q=A-1",
        f"{agent}/traces/export",
        f"{agent}/traces/{trace.id.hex()}/spans/{trace.spans[0].span_id.hex()}",
        f"{agent}/verdicts/{sha256(b'r1')}",
        "/api/agents/busy/runs?q=question+17",
        "/api/agents/busy/usage",
        f"/api/experiments/{first}/artifacts/{sha256(b'A file on A-2')}",
        "/api/agents/deployed@dev/data-policy",
        f"/api/experiments/{second}/runs/r3",
        chat,
        f"{chat}/trajectory",
        *[
            f"/api/experiments/{first}/{part}"
            for part in ("plan", "runs", "runs/r2", "scorecard", "labels")
        ],
        f"/api/experiments/{second}/comparison?base={first}",
    ]


def answers(server, routes):
    """By route, its JSON, or the hash of any other body."""
    with server.login() as api:
        replies = {route: api.request("GET", route) for route in routes}
    return {
        route: reply.json() if "json" in reply.headers["content-type"] else sha256(reply.content)
        for route, reply in replies.items()
    }
