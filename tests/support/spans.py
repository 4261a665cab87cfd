"""Builds OpenInference spans, and exports them to a server."""

import itertools
import json
import random

import grpc
import httpx
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from evalkit.client.routes import path
from evalkit.collector.chunks import Contents
from evalkit.collector.mapping.document import check_mapping
from evalkit.collector.mapping.engine import compile_mapping
from evalkit.collector.otlp.records import read_spans
from evalkit.collector.trajectory.builder import build_trajectory
from evalkit.collector.trajectory.session import ReadTrace, Session
from evalkit.services.prices import Prices

SECOND = 10**9
NEW_YEAR = 1_798_761_600 * SECOND
"""2027-01-01T00:00Z"""

_ids = random.Random("span ids")


def any_value(value):
    if isinstance(value, dict):
        return AnyValue(kvlist_value={"values": key_values(value)})
    if isinstance(value, list):
        return AnyValue(array_value={"values": map(any_value, value)})
    kinds = {str: "string", bool: "bool", int: "int", float: "double", bytes: "bytes"}
    return AnyValue(**{f"{kinds[type(value)]}_value": value})


def key_values(attributes):
    return [KeyValue(key=k, value=any_value(v)) for k, v in attributes.items() if v is not None]


def user(text):
    return {"role": "user", "content": text}


def assistant(text=None, *calls):
    """Each call is an id, a name and arguments."""
    message = {"role": "assistant", "content": text}
    for number, (call_id, name, arguments) in enumerate(calls):
        message[f"tool_calls.{number}.tool_call.id"] = call_id
        message[f"tool_calls.{number}.tool_call.function.name"] = name
        message[f"tool_calls.{number}.tool_call.function.arguments"] = json.dumps(arguments)
    return message


def result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def _flat(prefix, messages):
    return {
        f"{prefix}.{number}.message.{key}": value
        for number, message in enumerate(messages)
        for key, value in message.items()
    }


class Trace:
    """Spans start a second apart in the order that they are added, and parents stretch to fit."""

    def __init__(self, start=NEW_YEAR):
        self.id = _ids.randbytes(16)
        self.spans = []
        self._clock = itertools.count(start, SECOND)
        self._by_id = {}

    def span(self, name, attributes=None, parent=None, **fields):
        start = next(self._clock)
        defaults = {
            "trace_id": self.id,
            "span_id": _ids.randbytes(8),
            "parent_span_id": parent.span_id if parent else b"",
            "start_time_unix_nano": start,
            "end_time_unix_nano": start + SECOND // 2,
        }
        span = Span(name=name, attributes=key_values(attributes or {}), **defaults | fields)
        for _ in range(10):
            if parent:
                parent.end_time_unix_nano = max(parent.end_time_unix_nano, span.end_time_unix_nano)
                parent = self._by_id.get(parent.parent_span_id)
        self._by_id[span.span_id] = span
        self.spans.append(span)
        return span

    def agent(self, session=None, question=None, answer=None, parent=None, more=None, **fields):
        attributes = {"openinference.span.kind": "AGENT", "session.id": session}
        attributes |= {"input.value": question, "output.value": answer}
        return self.span("assistant", attributes | (more or {}), parent, **fields)

    def model(self, prompt, reply, parent=None, tokens=(100, 10), more=None, **fields):
        attributes = {
            "openinference.span.kind": "LLM",
            "llm.model_name": "gpt-4o-mini",
            "llm.token_count.prompt": tokens[0],
            "llm.token_count.completion": tokens[1],
            **_flat("llm.input_messages", prompt),
            **_flat("llm.output_messages", [reply] if reply else []),
        }
        return self.span(fields.pop("name", "chat"), attributes | (more or {}), parent, **fields)

    def tool(self, name, arguments, returned, parent=None, more=None, **fields):
        attributes = {"openinference.span.kind": "TOOL", "tool.name": name}
        attributes |= {"input.value": json.dumps(arguments), "output.value": returned}
        return self.span(name, attributes | (more or {}), parent, **fields)


def order_lookup(session, start=NEW_YEAR, more=None):
    """Four spans: a question, one tool call and an answer, with 250 and 30 tokens in all."""
    trace = Trace(start)
    root = trace.agent(session, "Where is order A-1?", "It has shipped.", more=more)
    prompt = [user("Where is order A-1?")]
    reply = assistant(None, (f"call-{trace.id.hex()}", "get_order", {"id": "A-1"}))
    trace.model(prompt, reply, root)
    trace.tool("get_order", {"id": "A-1"}, "shipped", root)
    prompt += [reply, result(f"call-{trace.id.hex()}", "shipped")]
    trace.model(prompt, assistant("It has shipped."), root, (150, 20))
    return trace


def export_of(spans, resource=None):
    sent = {
        "resource": {"attributes": key_values(resource or {})},
        "scope_spans": [{"spans": spans}],
    }
    return ExportTraceServiceRequest(resource_spans=[sent]).SerializeToString()


def grpc_export(server, body, headers):
    """The reply's bytes."""
    with grpc.insecure_channel(server.grpc_url.removeprefix("http://")) as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        return export(body, metadata=list(headers.items()), timeout=60)


def trajectory_of(*traces, mapping="auto"):
    """What the traces' spans read as when they are one session. It needs no server."""
    rules = compile_mapping(check_mapping(json.dumps(mapping).encode()))
    read = [
        ReadTrace(Contents(trace.id, read_spans(export_of(trace.spans)), []), rules)
        for trace in traces
    ]
    names = [name for trace in read for name in trace.sessions]
    return build_trajectory(Session.among(read, names, (), rules), "agent", Prices(()))


class Traced:
    """One agent on a server: exports with its token, and reads with `api`."""

    def __init__(self, api, agent):
        self.api, self.agent = api, agent
        self.token = api.post(path("/api/agents/{}/tokens", agent))["token"]
        self.headers = {"authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=api.url, headers=self.headers, timeout=60, verify=False)

    def post(self, body, route="/v1/traces", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers = {"content-type": "application/x-protobuf"} | headers
        return self.http.post(route, content=body, headers=headers)

    def send(self, spans, resource=None):
        reply = self.post(export_of(spans, resource))
        assert (reply.status_code, reply.content) == (200, b"")

    def runs(self, **query):
        return self.api.get(path("/api/agents/{}/runs", self.agent), **query)["runs"]

    def show(self, run_id, **query):
        return self.api.get(path("/api/agents/{}/runs/{}", self.agent, run_id), **query)

    def feedback(self, session_id, **given):
        return self.http.post("/api/feedback", json={"session_id": session_id, **given})

    def usage(self, **query):
        return self.api.get(path("/api/agents/{}/usage", self.agent), **query)

    def totals(self):
        return self.usage()["totals"]

    def trajectory(self, run_id):
        return self.api.get(path("/api/agents/{}/runs/{}/trajectory", self.agent, run_id))
