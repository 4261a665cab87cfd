"""Every route, as every kind of caller. A new route needs a line in ROUTES."""

import hashlib
import json
import re
from typing import Any, NamedTuple

import httpx
import pytest

from evalkit.gateway.app import create_app
from evalkit.gateway.openapi import openapi
from tests.support.datasets import listed
from tests.support.server import unique
from tests.support.team import PASSWORD, new_user

ADMIN = {"admin"}
WRITERS = ADMIN | {"writer", "service token"}
HUMAN_WRITERS = WRITERS - {"service token"}
REVIEWERS = {"reviewer"}
RUNNERS = WRITERS | REVIEWERS
MEMBERS = RUNNERS | {"viewer"}
USERS = MEMBERS | {"stranger"}
EXPORTERS = WRITERS | {"agent token"}
ANYONE = USERS | {"nobody", "agent token"}

FIXTURE = b"a fixture"
URL = "http://127.0.0.1:9/never-called"
SEEN = {"cases": [{"id": "{case_id}", "review_hash": "{review_hash}"}]}
IN_WORKSPACE = {"workspace": "{workspace}"}
SELECTION = {"agent": "{agent}", "dataset": "{dataset}"}
SETUP = {"driver": "sdk", "repetitions": 1}
SLOT = {"case_id": "{case_id}", "repetition": 1}


class Row(NamedTuple):
    route: str
    allowed: set[str]
    send: Any = None
    """A JSON body, the query of a GET or DELETE, or bytes. `{name}` is filled as in the path."""
    status: int | tuple[int, ...] = 200
    """What an allowed caller gets, where the row names nothing that exists."""


# Rows run in order on one workspace, so a row that undoes another comes after it.
# fmt: off
ROUTES = [
    Row("GET /api/health", ANYONE),
    Row("GET /api/cli", ANYONE),
    Row("GET /api/cli/{build}/{file_name}", ANYONE, status=404),
    Row("GET /api/openapi.json", ANYONE),
    Row("POST /api/login", ANYONE, {"username": "{username}", "password": PASSWORD}),
    Row("GET /api/whoami", USERS),
    Row("POST /mcp", USERS, {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),
    Row("GET /.well-known/oauth-protected-resource/mcp", ANYONE, status=404),

    Row("POST /api/users", ADMIN, {"username": "{new}", "password": PASSWORD}),
    Row("GET /api/users", ADMIN),
    Row("PUT /api/users/{username}/password", ADMIN, {"password": PASSWORD}),
    Row("POST /api/users/{username}/disable", ADMIN),
    Row("POST /api/users/{username}/enable", ADMIN),
    Row("POST /api/workspaces", ADMIN, {"name": "{new}"}),
    Row("GET /api/workspaces", USERS),
    Row("GET /api/workspaces/{workspace}/members", USERS),
    Row("POST /api/workspaces/{workspace}/members", ADMIN, {"username": "{username}", "roles": ["viewer"]}),
    Row("DELETE /api/workspaces/{workspace}/members/{username}", ADMIN),
    Row("PUT /api/workspaces/{workspace}/promote-to", ADMIN),
    Row("POST /api/service-tokens", ADMIN, IN_WORKSPACE | {"name": "{new}"}),
    Row("GET /api/service-tokens", ADMIN),
    Row("DELETE /api/service-tokens/{id}", ADMIN, status=404),
    Row("GET /api/audit", ADMIN),

    Row("POST /api/agents", WRITERS, IN_WORKSPACE | {"name": "{new}"}),
    Row("GET /api/agents", MEMBERS, IN_WORKSPACE),
    Row("GET /api/agents/{agent}", MEMBERS),
    Row("PATCH /api/agents/{agent}", WRITERS, {"provides": {"thinking": True}}),
    Row("GET /api/agents/{agent}/capabilities", MEMBERS, status=409),
    Row("POST /api/agents/{agent}/archive", WRITERS),
    Row("POST /api/agents/{agent}/restore", WRITERS),
    Row("POST /api/agents/{agent}/tokens", HUMAN_WRITERS),
    Row("GET /api/agents/{agent}/data-policy", MEMBERS),
    Row("PUT /api/agents/{agent}/redaction", HUMAN_WRITERS),
    Row("PUT /api/agents/{agent}/retention", HUMAN_WRITERS),
    Row("POST /api/agents/{agent}/end-users/delete", HUMAN_WRITERS, {"end_user": "shopper"}),
    Row("DELETE /api/agents/{agent}/runs/{run_id}", HUMAN_WRITERS, status=404),
    Row("GET /api/tokens", MEMBERS, {"agent": "{agent}"}),
    Row("DELETE /api/tokens/{id}", USERS, status=404),

    Row("POST /api/evaluators", ADMIN, IN_WORKSPACE | {"name": "{new}", "endpoint": URL}),
    Row("GET /api/evaluators", MEMBERS, IN_WORKSPACE),
    Row("GET /api/evaluators/{evaluator}", MEMBERS),
    Row("PATCH /api/evaluators/{evaluator}", WRITERS, {"api_key": "a-key"}),
    Row("POST /api/evaluators/{evaluator}/archive", WRITERS),
    Row("POST /api/evaluators/{evaluator}/restore", WRITERS),

    Row("POST /api/datasets", WRITERS, {"dataset": "{new}@{workspace}"}),
    Row("GET /api/datasets", USERS, IN_WORKSPACE),
    Row("GET /api/datasets/{dataset}", USERS),
    Row("GET /api/datasets/{dataset}/versions", USERS),
    Row("GET /api/datasets/{dataset}/cases", USERS),
    Row("GET /api/datasets/{dataset}/cases/{case_id}", USERS),
    Row("GET /api/datasets/{dataset}/cases/{case_id}/results", USERS),
    Row("POST /api/lint", USERS, IN_WORKSPACE),
    Row("POST /api/sync", WRITERS, IN_WORKSPACE | {"datasets": [{"name": "{new}"}]}),
    Row("GET /api/fixtures/sha256/{sha256}", USERS),
    Row("PUT /api/fixtures/sha256/{sha256}", USERS, FIXTURE),
    Row("POST /api/fixtures/missing", USERS),
    Row("GET /api/review/queue", USERS, IN_WORKSPACE),
    Row("POST /api/datasets/{dataset}/review/request", USERS, SEEN),
    Row("POST /api/datasets/{dataset}/review/approve", REVIEWERS, SEEN),
    Row("POST /api/datasets/{dataset}/review/request-changes", REVIEWERS, SEEN),
    Row("POST /api/datasets/{dataset}/cases/{case_id}/comments", USERS, {"text": "Why?"}),
    Row("POST /api/datasets/{dataset}/cases/{case_id}/comments/{id}/resolve", REVIEWERS),

    Row("POST /v1/traces", EXPORTERS),
    Row("POST /v1/logs", EXPORTERS),
    Row("POST /api/feedback", EXPORTERS, {"agent": "{agent}", "session_id": "chat", "rating": 1}),
    Row("GET /api/agents/{agent}/runs", MEMBERS),
    Row("GET /api/agents/{agent}/runs/{run_id}", MEMBERS, status=404),
    Row("POST /api/agents/{agent}/runs/read", MEMBERS),
    Row("GET /api/agents/{agent}/runs/{run_id}/trajectory", MEMBERS, status=404),
    Row("POST /api/agents/{agent}/sessions/read", MEMBERS),
    Row("GET /api/agents/{agent}/usage", MEMBERS),
    Row("PUT /api/agents/{agent}/rules/{name}", WRITERS, {"evaluators": {"loops": True}}),
    Row("GET /api/agents/{agent}/rules", MEMBERS),
    Row("DELETE /api/agents/{agent}/rules/{name}", WRITERS, status=(200, 404)),
    Row("GET /api/agents/{agent}/traces/check", MEMBERS),
    Row("GET /api/agents/{agent}/traces/export", MEMBERS),
    Row("GET /api/agents/{agent}/traces/{trace_id}/spans/{span_id}", MEMBERS, status=404),
    Row("GET /api/agents/{agent}/sessions/{session_id}/check", MEMBERS),
    Row("POST /api/agents/{agent}/sessions/{session_id}/preview", MEMBERS, {"mapping": "auto"}),
    Row("POST /api/agents/{agent}/mappings", WRITERS, {"mapping": "auto"}),
    Row("GET /api/agents/{agent}/mappings", MEMBERS),
    Row("GET /api/agents/{agent}/mappings/{version}", MEMBERS, status=404),
    Row("GET /api/mapping-presets/{name}", USERS, status=400),
    Row("GET /api/prices", USERS),
    Row("PUT /api/prices/{model}", ADMIN, {"input": 1, "output": 2}),
    Row("DELETE /api/prices/{model}", ADMIN),

    Row("POST /api/experiment-plans", RUNNERS, SELECTION),
    Row("POST /api/experiments", RUNNERS, {"selection": SELECTION, "digest": "{digest}", "setup": SETUP}),
    Row("GET /api/experiments", MEMBERS, {"agent": "{agent}"}),
    Row("GET /api/experiments/{experiment_id}", MEMBERS),
    Row("GET /api/experiments/{experiment_id}/plan", MEMBERS),
    Row("POST /api/experiments/{experiment_id}/runs", RUNNERS, {"attempt": 1, "runs": [SLOT | {"run_id": "0"}]}),
    Row("GET /api/experiments/{experiment_id}/runs", MEMBERS),
    Row("POST /api/experiments/{experiment_id}/runs/read", MEMBERS, {"slots": [SLOT]}),
    Row("GET /api/experiments/{experiment_id}/runs/{run_id}", MEMBERS),
    Row("GET /api/experiments/{experiment_id}/scorecard", MEMBERS),
    Row("POST /api/experiments/{experiment_id}/starts", RUNNERS, {"attempt": 1}),
    Row("GET /api/experiments/{experiment_id}/starts", MEMBERS),
    Row("PUT /api/experiments/{experiment_id}/artifacts/{sha256}", RUNNERS, FIXTURE),
    Row("GET /api/experiments/{experiment_id}/artifacts/{sha256}", MEMBERS),
    Row("POST /api/agents/{agent}/runs/merge", MEMBERS),
    Row("GET /api/agents/{agent}/runs/{run_id}/files", MEMBERS),
    Row("GET /api/agents/{agent}/runs/{run_id}/files/{path}", MEMBERS, status=404),
    Row("POST /api/agents/{agent}/harness-check", RUNNERS, status=409),
    Row("POST /api/server-runs", RUNNERS, {"selection": SELECTION}, status=409),
    Row("POST /api/server-runs/{experiment_id}/resume", RUNNERS, status=409),
    Row("POST /api/server-runs/{experiment_id}/evaluate", RUNNERS, status=409),
    Row("POST /api/fixture-links", USERS, {"sha256": "{sha256}"}),
    Row("GET /api/fixture-links/{ticket}/{name}", ANYONE, status=403),
    Row("POST /api/experiments/{experiment_id}/finish", RUNNERS, {"attempt": 1}),
    Row("POST /api/experiments/{experiment_id}/claim", RUNNERS),
    Row("POST /api/experiments/{experiment_id}/cancel", RUNNERS),
    Row("POST /api/agents/{agent}/sessions/hide", RUNNERS),

    Row("GET /api/experiments/{experiment_id}/comparison", MEMBERS, {"base": "{experiment_id}"}),
    Row("GET /api/experiments/{experiment_id}/runs/{run_id}/comparison", MEMBERS, {"base_experiment_id": "{experiment_id}", "base_run_id": "0"}),
    Row("POST /api/experiments/{experiment_id}/gate", MEMBERS, {"thresholds": {"min_pass_rate": 1}}),
    Row("PUT /api/experiments/{experiment_id}/runs/{run_id}/labels", RUNNERS, {"passed": True}),
    Row("GET /api/experiments/{experiment_id}/labels", MEMBERS),
    Row("GET /api/judge-agreement", MEMBERS, {"agent": "{agent}"}),
    Row("DELETE /api/experiments/{experiment_id}/runs/{run_id}/labels", RUNNERS),

    Row("GET /api/judge-default", USERS),
    Row("PUT /api/judge-default", ADMIN, {"model": "small", "base_url": URL}),
    Row("DELETE /api/judge-default", ADMIN),
    Row("GET /api/llm-providers", USERS),
    Row("POST /api/llm-providers", ADMIN, {"base_url": URL}),
    Row("DELETE /api/llm-providers", ADMIN, {"base_url": URL}),
    Row("GET /api/agents/{agent}/verdicts/{key}", MEMBERS),
    Row("PUT /api/agents/{agent}/verdicts/{key}", RUNNERS, {"verdict": {"passed": True}}),
    Row("DELETE /api/agents/{agent}/verdicts", WRITERS),
]
# fmt: on


def populate(owner, workspace):
    """Makes one of each thing in a workspace, and returns what fills the rows' `{names}`."""
    name, sha256 = unique("thing"), hashlib.sha256(FIXTURE).hexdigest()
    place = {"name": name, "workspace": workspace}
    case = {"id": "late", "input": "Hello", "fixtures": [{"key": "a.txt", "sha256": sha256}]}
    owner.post("/api/agents", place)
    owner.post("/api/evaluators", place | {"endpoint": URL})
    owner.request("PUT", f"/api/fixtures/sha256/{sha256}", content=FIXTURE)
    owner.post("/api/sync", {"workspace": workspace, "datasets": [{"name": name, "cases": [case]}]})
    ref = f"{name}@{workspace}"
    selection = {"agent": ref, "dataset": ref}
    digest = owner.post("/api/experiment-plans", selection)["digest"]
    experiment = {"selection": selection, "digest": digest, "setup": SETUP}
    return {
        "digest": digest,
        "experiment_id": owner.post("/api/experiments", experiment)["experiment_id"],
        "workspace": workspace,
        "agent": ref,
        "evaluator": ref,
        "dataset": ref,
        "case_id": "late",
        "review_hash": listed(owner, ref)["late"]["hash"],
        "sha256": sha256,
        "key": sha256,
    }


def service_token(admin, workspace):
    wanted = {"name": unique("ci"), "workspace": workspace}
    return admin.post("/api/service-tokens", wanted)["token"]


@pytest.fixture
def call(server):
    def send(row, names, token):
        def fill(text):
            # Anything that `populate` does not make gets a name that nothing has.
            values = names | {"new": unique("new")}
            return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], "0"), text)

        verb, path = row.route.split()
        if isinstance(row.send, bytes):
            options = {"content": row.send}
        else:
            place = "params" if verb in ("GET", "DELETE") else "json"
            options = {place: json.loads(fill(json.dumps(row.send or {})))}
        headers = {"authorization": f"Bearer {token}"} if token else {}
        headers["x-evalkit-agent"] = names["agent"]
        return http.request(verb, fill(path), headers=headers, **options)

    with httpx.Client(base_url=server.url, verify=False) as http:
        yield send


def test_every_route_has_a_row_and_is_documented():
    app = create_app({}, "")
    # The OTLP routes take every method, to refuse all but POST in OTLP's own way.
    verbs = [(route.path, route.methods or {"POST"}) for route in app.routes]
    served = {f"{verb} {path}" for path, some in verbs for verb in some - {"HEAD"}}
    assert served == {row.route for row in ROUTES}
    paths = openapi()["paths"]
    assert served == {f"{verb.upper()} {path}" for path in paths for verb in paths[path]}


def test_each_kind_of_caller_may_do_what_the_table_says(server, team, dev, call):
    names = populate(team.admin, dev)
    other = new_user(server)
    comment = other.post(f"/api/datasets/{names['dataset']}/cases/late/comments", {"text": "Hm"})
    names |= {"username": other.username, "id": str(comment["id"])}
    tokens = {kind: getattr(team, kind).login.token for kind in USERS - {"service token"}}
    tokens |= {"nobody": None, "service token": service_token(team.admin, dev)}
    tokens["agent token"] = team.writer.post(f"/api/agents/{names['agent']}/tokens")["token"]
    wrong = []
    for row in ROUTES:
        for kind, token in sorted(tokens.items()):
            wanted = row.status if kind in row.allowed else 401 if kind == "nobody" else 403
            reply = call(row, names, token)
            if reply.status_code not in (wanted if isinstance(wanted, tuple) else [wanted]):
                wrong.append(f"{row.route} as {kind}: {reply.status_code} {reply.text[:200]}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("outsider", ["another user", "another workspace's service token"])
def test_nothing_in_a_closed_workspace_is_open_to(outsider, team, dev, call):
    if outsider == "another user":
        names, token = populate(team.writer, team.writer.username), team.reviewer.token
    else:
        names, token = populate(team.admin, team.workspace()), service_token(team.admin, dev)
    placed = re.compile(r"\{(workspace|agent|evaluator|dataset|experiment_id)\}")
    rows = [row for row in ROUTES if placed.search(f"{row.route} {row.send}")]
    statuses = {row.route: call(row, names, token).status_code for row in rows}
    assert statuses == dict.fromkeys(statuses, 403)
