"""Sends generated requests to every route of a server of its own, with schemathesis.

    python -m fuzz.routes [--postgresql] [--examples N] [--only REGEX]

A fault is a 5xx, no reply in 10 s, a traceback in the log, or a reply that breaks the OpenAPI
document. Every URL in a request is replaced with a mock's, so the server calls nothing else.
"""

import argparse
import json
import random
import re
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from unittest.mock import patch
from urllib.parse import quote, unquote, urlencode

import httpx
import hypothesis
import msgspec
import schemathesis
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from schemathesis import GenerationMode
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from evalkit.collector.otlp.json_format import from_protobuf
from evalkit.gateway.mcp.protocol import _TOOLS
from evalkit.gateway.web import actions, protection, site
from fuzz.mutation import NUMBERS, TEXTS, mutated
from tests.support import postgresql, sample_store
from tests.support.harness import FakeHarness
from tests.support.server import Server

_PAGE_QUERY = "agent base dataset download evaluator experiment_id feedback id model new next"
_PAGE_QUERY += " offset q queue score show since source state status subagent tag tool turn until"
_PAGE_QUERY += " user version"
_HEADERS = ["accept", "authorization", "content-encoding", "content-type", "cookie", "host"]
_HEADERS += ["mcp-protocol-version", "origin", "x-csrf-token", "x-evalkit-agent"]
_SYNONYMS = {
    "experiment_id": ("base", "base_id", "new", "new_id", "base_experiment_id"),
    "run_id": ("run", "base_run", "base_run_id", "session_id"),
    "case_id": ("id",),
    "username": ("reviewer",),
}
_SELECTION = {"agent": "deployed@dev", "dataset": sample_store.DATASET}
_RULE = {"kind": "tool", "when": {"a": True}, "input": {"attribute": "input.value", "path": "a"}}
_START = {"case_id": "late", "repetition": 1, "key": "k", "started_at": "now", "run_id": "r"}
_OPTIONS = {"concurrency": 2, "timeout": 1.0, "max_cost": 1.0, "judge": {"model": "small"}}
_MORE_BODIES = {
    "/api/agents/_/mappings": {"mapping": {"extends": "auto", "rules": [_RULE]}},
    "/api/agents/_/sessions/_/preview": {"mapping": {"extends": "auto", "rules": [_RULE]}},
    "/api/experiments/_/gate": {"thresholds": {"min_pass_rate": 0.5, "baseline": "latest"}},
    "/api/experiments/_/starts": {"attempt": 1, "starts": [_START]},
    "/api/server-runs": {"selection": _SELECTION, "repetitions": 1, "options": _OPTIONS},
    "/api/fixture-links": {"sha256": sample_store.sha256(sample_store.FIXTURE), "name": "a"},
}
"""For calls that filling the server does not make."""
_CLOSED = {"additionalProperties": False}
_CONFORMS = (checks.content_type_conformance, checks.response_schema_conformance)


def all_routes(document):
    """The OpenAPI document, with the pages, the forms and MCP's tools added as operations."""
    paths = document["paths"]
    by_call = {each.get("operationId"): each for verbs in paths.values() for each in verbs.values()}

    def add(path, verb="post", query=(), body=None):
        places = {"path": re.findall(r"\{(\w+)\}", path), "query": query}
        parameters = [
            {"name": name, "in": place, "required": place == "path", "schema": {"type": "string"}}
            for place, names in places.items()
            for name in names
        ]
        operation = {"parameters": parameters, "responses": {"default": {"description": "Any"}}}
        if body:
            operation["requestBody"] = {"content": {"application/json": {"schema": body}}}
        paths.setdefault(path, {})[verb] = operation

    for page in site.PAGES:
        if page.verb == "GET":
            add(page.path.replace(":path", ""), "get", _PAGE_QUERY.split())
    for path, call in {"/login": "Login", **{f"/actions/{c}": c for c in actions.CALLS}}.items():
        fields = {each["name"]: each["schema"] for each in by_call[call]["parameters"]}
        for sent in by_call[call].get("requestBody", {}).get("content", {}).values():
            fields |= sent["schema"]["properties"]
        named = [each["name"] for each in by_call[call]["parameters"] if each["required"]]
        add(path, body={"properties": fields, "required": named, "type": "object"} | _CLOSED)
    for name, tool in _TOOLS.items():
        add(f"/mcp/{name}", body=next(iter(msgspec.json.schema_components([tool])[1].values())))
    for path in ("/mcp", "/v1/traces", "/v1/logs"):
        add(path, body={"type": "object"})
    return schemathesis.openapi.from_dict(document)


class Examples:
    """The requests that filled the server, and by name each value in them and in their replies."""

    def __init__(self, server, mock_url):
        self.mock_url, self.values, self.bodies = mock_url, defaultdict(list), []
        send, sent = httpx.Client.send, []

        def noting(client, request, **options):
            sent.append(request)
            return send(client, request, **options)

        with (
            patch.object(httpx.Client, "send", noting),
            patch.object(sample_store, "URL", mock_url),
        ):
            self.reads = sample_store.fill(server)
            self._learn(list(sample_store.answers(server, self.reads).values()))
        for request in sent:
            with suppress(ValueError, httpx.RequestNotRead):
                self._learn(body := json.loads(request.content))
                self.bodies.append((request.method, request.url.path, body))
        export = next(r.content for r in sent if r.url.path == "/v1/traces")
        spans = from_protobuf(ExportTraceServiceRequest.FromString(export)).decode()
        logs = spans.replace("Spans", "Logs").replace('"spans"', '"logRecords"')
        call = {"name": "list_runs", "arguments": {"agent": sample_store.AGENT}}
        more = {"/v1/traces": json.loads(spans), "/v1/logs": json.loads(logs)}
        more |= {"/mcp": _tool_call(call), **_MORE_BODIES}
        self.bodies += [("POST", path, body) for path, body in more.items()]
        self.paths = sorted({request.url.raw_path.decode().partition("?")[0] for request in sent})
        for body in _MORE_BODIES.values():
            self._learn(body)
        first = json.loads(spans)["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
        self.values |= {
            "agent": [sample_store.AGENT] * 3 + ["deployed@dev", "busy"],
            "dataset": [sample_store.DATASET, "strict@dev"],
            "evaluator": ["citations@dev", "rubric"],
            "run_id": ["r1", "r2", "r3", "r4", "chat/1 ü", "session of A-2"],
            "username": ["reviewer", "leaver"],
            "version": ["1", 1],
            "path": ["A-2.txt"],
            "trace_id": [first["traceId"]],
            "span_id": [first["spanId"]],
            "experiment_id": sorted(filter(None, set(self.values["experiment_id"]))),
        }
        for name, synonyms in _SYNONYMS.items():
            for synonym in synonyms:
                self.values[synonym] += self.values[name]

    def _learn(self, value, name=""):
        if name and value is not None and value not in self.values[name]:
            self.values[name].append(value)
        for key, item in value.items() if isinstance(value, dict) else ():
            self._learn(item, key)
        for item in value if isinstance(value, list) else ():
            self._learn(item)

    def sent_to(self, verb, template):
        pattern = re.sub(r"\{\w+\}", "[^/]+", template)
        return [b for v, path, b in self.bodies if v == verb and re.fullmatch(pattern, path)]

    def path_values(self, case):
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", case.path)
        found = (re.search(f"{pattern}$", path) for path in self.paths)
        return [each.groupdict() for each in found if each]

    def readings(self, rng):
        """What was stored may break only whatever reads it, so each change is read back."""
        agent, (base, new) = sample_store.AGENT, self.values["experiment_id"][:2]
        run = f"/agents/{agent}/runs/{rng.choice(('r1', 'r2', 'r4'))}"
        pages = [f"/experiments/{base}", f"/experiments/{new}", f"/compare/{base}/{new}", "/"]
        pages += [run, f"{run}/files", f"{run}/draft", f"/api{run}/files", f"/agents/{agent}/runs"]
        pages += [f"/agents/{agent}/charts", f"/datasets/{sample_store.DATASET}/cases/late"]
        return rng.sample(self.reads, 2) + rng.sample(pages, 3)

    def mixed(self, generated, rng, real=0.6):
        """Mostly things that exist, since generated names alone get no further than a 404."""
        if not isinstance(generated, dict):
            return generated
        mixed = {}
        for name, value in generated.items():
            if known := [v for v in self.values[name] if type(v) is type(value)] * (
                rng.random() < real
            ):
                value = rng.choice(known)
            elif rng.random() < 0.5 and type(value) in (str, int, float):
                value = rng.choice(TEXTS if isinstance(value, str) else NUMBERS)
            mixed[name] = self.mixed(value, rng, real) if not known else value
        return mixed

    def body(self, case, rng):
        body = self.mixed(case.body, rng, 0.85)
        if (real := self.sent_to(case.method.upper(), case.path)) and rng.random() < 0.8:
            more = list(body.items()) if isinstance(body, dict) else []
            body = rng.choice(real) | dict(rng.sample(more, rng.randint(0, min(len(more), 2))))
            body = mutated(body, rng) if rng.random() < 0.7 else body
        return self.pinned(body)

    def pinned(self, value):
        """No URL but the mock's, and no change to the account that is signed in."""
        if isinstance(value, list):
            return [*map(self.pinned, value)]
        if not isinstance(value, dict):
            return "reviewer" if str(value).strip().lower() == "admin" else value
        return {
            name: self.mock_url if name.endswith(("url", "endpoint")) else self.pinned(item)
            for name, item in value.items()
        }


def _tool_call(params):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def _flat(value, prefix=""):
    """As a form or a query gives them."""
    if isinstance(value, dict):
        return [p for key, item in value.items() for p in _flat(item, f"{prefix}{key}.")]
    if isinstance(value, list):
        return [pair for item in value for pair in _flat(item, prefix)]
    return [(prefix[:-1], value if isinstance(value, str) else json.dumps(value))]


def request_for(case, examples, rng):
    in_path = {name: unquote(str(value)) for name, value in (case.path_parameters or {}).items()}
    path = case.path
    in_path = examples.mixed(in_path, rng, 0.9)
    if (real := examples.path_values(case)) and rng.random() < 0.6:
        in_path = {name: unquote(value) for name, value in rng.choice(real).items()}
    for name, value in examples.pinned(in_path).items():
        segment = quote(value, safe="", errors="replace").replace(".", "%2E")
        path = path.replace(f"{{{name}}}", segment)
    query = list(examples.pinned(examples.mixed(dict(case.query or {}), rng)).items())
    query = dict(rng.sample(query, rng.randint(0, min(len(query), 3))))
    url = f"{path}?{urlencode(_flat(query), errors='replace')}"
    if isinstance(case.body, bytes) or not case.operation.body:
        return url, case.body if isinstance(case.body, bytes) else None
    body = examples.body(case, rng) if isinstance(case.body, dict | list | str) else {}
    if path == "/login" or path.startswith("/actions/"):
        return url, urlencode(_flat(body), errors="replace")
    if path.startswith("/mcp/"):
        url, body = "/mcp", _tool_call({"name": path.removeprefix("/mcp/"), "arguments": body})
    return url, json.dumps(body)


def odd_headers(rng):
    if rng.random() < 0.8:
        return {}
    value = rng.choice(("", "", "Bearer ", "http://", f"{protection.COOKIE}=")) + rng.choice(TEXTS)
    return {
        rng.choice(_HEADERS): re.sub(rb"[\0-\x1f]", b"", value.encode(errors="replace")).strip()
    }


def fuzz_operation(operation, http, examples, log, count, seed):
    """The number of replies with each status, and a request for each kind of fault."""
    statuses, faults, rng = Counter(), {}, random.Random(seed)
    valid, invalid = (operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(valid | invalid)
    def send(case):
        for _ in range(4):
            url, body = request_for(case, examples, rng)
            fault, headers = "", odd_headers(rng)
            try:
                reply = http.request(case.method, url, content=body, headers=headers)
                statuses[reply.status_code] += 1
                if reply.status_code >= 500 and reply.status_code != 503:
                    fault = f"status {reply.status_code}"
                elif "operationId" in operation.definition.raw and not headers:
                    case.validate_response(reply, checks=list(_CONFORMS))
                if reply.status_code == 200 and case.method.upper() != "GET":
                    list(map(http.get, examples.readings(rng)))
            except httpx.InvalidURL:
                continue  # It is longer than httpx sends.
            except httpx.TransportError as error:
                fault = repr(error)
            except FailureGroup as group:
                fault = str(group.exceptions[0])[:300]
            if "Traceback" in (logged := log.read()):
                places = re.findall(r'File ".*/(evalkit/.*", line \d+)', logged)[-2:]
                fault = f"{places} {re.findall(r'(?m)^[a-zA-Z_.]+: .{0,100}', logged)[-1:]}"
            if fault:
                faults.setdefault(fault, f"{url[:300]} {headers!s:.100} {body!s:.600}")

    send()
    return statuses, faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true")
    parser.add_argument("--examples", type=int, default=25, help="each is sent in four variants")
    parser.add_argument("--only", default="", help="operations, as in 'POST /api/agents'")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options, total, failed = parser.parse_args(), Counter(), False
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        cluster = options.postgresql and stack.enter_context(postgresql.running_cluster())
        mock = stack.enter_context(FakeHarness())
        server = stack.enter_context(Server(folder, cluster and cluster.new_database()))
        examples, log = Examples(server, mock.url), stack.enter_context(server.log.open())
        token = stack.enter_context(server.login()).login.token
        headers = {
            "authorization": f"Bearer {token}",
            "cookie": f"{protection.COOKIE}={token}",
            "x-csrf-token": protection.csrf_token(token),
            "x-evalkit-agent": sample_store.AGENT,
            "content-type": "application/json",
            "accept": "application/json, text/event-stream, text/html",
        }
        http = stack.enter_context(httpx.Client(base_url=server.url, headers=headers, timeout=10))
        schema = all_routes(http.get("/api/openapi.json").json())
        operations = [found.ok() for found in schema.get_all_operations()]
        # What takes things away goes last.
        operations.sort(
            key=lambda o: bool(
                re.search("(?i)delete|archive|cancel|claim|evaluate$|resume", o.label)
            )
        )
        for operation in filter(lambda o: re.search(options.only, o.label), operations):
            statuses, faults = fuzz_operation(
                operation, http, examples, log, options.examples, options.seed
            )
            total.update(operations=1, requests=statuses.total(), accepted=statuses[200])
            print(operation.label, dict(sorted(statuses.items())), flush=True)
            for fault, request in faults.items():
                failed = True
                print(f"  FAULT {fault!a}\n    {request!a}", flush=True)
    print(f"seed {options.seed}: {dict(total)}")
    sys.exit(failed)


if __name__ == "__main__":
    main()
