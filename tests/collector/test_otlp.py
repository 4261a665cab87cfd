"""The protocol: transports, encodings, and what each kind of bad export is told."""

import gzip
import json
import select
import socket
import threading
import zlib
from contextlib import ExitStack

import grpc
import httpx
import pytest
import zstandard
from google.rpc.status_pb2 import Status
from grpc_health.v1 import health_pb2, health_pb2_grpc
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc_exporter
from opentelemetry.exporter.otlp.proto.http import trace_exporter as http_exporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from evalkit.collector.ingest import admission
from evalkit.collector.otlp import json_format
from evalkit.rpc.v1.wire_pb2 import SlicedExport
from tests.support.server import eventually, unique
from tests.support.spans import Trace, Traced, export_of, grpc_export, order_lookup

LIMIT = 64 << 20


def as_json(spans):
    return json_format.from_protobuf(ExportTraceServiceRequest.FromString(export_of(spans)))


def refusal(reply):
    return reply.status_code, Status.FromString(reply.content).message


def grpc_refusal(server, body, headers):
    with pytest.raises(grpc.RpcError) as refused:
        grpc_export(server, body, headers)
    return refused.value.code().name, refused.value.details()


@pytest.mark.parametrize(
    ("transport", "compression"),
    [("grpc", "none"), ("grpc", "gzip"), ("http", "none"), ("http", "gzip"), ("http", "deflate")],
)
def test_the_stock_exporters_deliver(server, traced, transport, compression, monkeypatch):
    url, module = {"grpc": (server.grpc_url, grpc_exporter), "http": (server.url, http_exporter)}[
        transport
    ]
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"authorization=Bearer%20{traced.token}")
    if compression != "none":
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", compression)
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(module.OTLPSpanExporter()))
    tracer = provider.get_tracer("test")
    with tracer.start_as_current_span("turn", attributes={"gen_ai.conversation.id": "chat-1"}):
        call = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 12}
        tracer.start_span("chat", attributes=call).end()
    provider.shutdown()
    [run] = traced.runs()
    assert (run["run_id"], run["spans"], run["prompt_tokens"]) == ("chat-1", 2, 12)


def test_every_encoding_gives_the_same_trajectory(traced):
    encodings = {
        "identity": lambda body: body,
        "gzip": gzip.compress,
        "deflate": zlib.compress,
        "zstd": zstandard.compress,
    }
    steps = []
    for name, compress in encodings.items():
        for media_type, encode in [
            ("application/x-protobuf", export_of),
            ("Application/JSON; charset=utf-8", as_json),
        ]:
            body = compress(encode(order_lookup(name + media_type).spans))
            chunked = iter([body[:40], body[40:]])
            assert traced.post(chunked, content_type=media_type, content_encoding=name).is_success
            trajectory = traced.trajectory(name + media_type)
            steps.append([(s["message"], s.get("metrics")) for s in trajectory["steps"]])
    assert len(steps[0]) == 3
    assert steps == [steps[0]] * 8


def test_json_as_senders_really_write_it(traced):
    values = {
        "session.id": {"stringValue": "cut \ud83d"},
        "gen_ai.operation.name": {"stringValue": "chat"},
        "gen_ai.usage.input_tokens": {"intValue": 7},
        "gen_ai.usage.output_tokens": {"intValue": "3"},
        "huge": {"intValue": 2**70},
        "nan": {"doubleValue": None},
        "infinite": {"doubleValue": "Infinity"},
    }
    span = {
        "traceId": "AB" * 16,
        "span_id": "cd" * 8,
        "parentSpanId": "",
        "kind": "SPAN_KIND_CLIENT",
        "status": {"code": 2},
        "startTimeUnixNano": 1_798_761_600_000_000_000,
        "endTimeUnixNano": "1798761601000000000",
        "fromTheFuture": [1],
        "attributes": [{"key": key, "value": value} for key, value in values.items()],
    }
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    reply = traced.post(body, content_type="application/json")
    assert (reply.headers["content-type"], reply.json()) == ("application/json", {})
    [run] = traced.runs()
    assert (run["run_id"], run["status"], run["duration_seconds"]) == ("cut \ufffd", "error", 1)
    assert (run["prompt_tokens"], run["completion_tokens"]) == (7, 3)
    assert traced.trajectory(run["run_id"])["extra"]["trace_ids"] == ["ab" * 16]


def test_an_empty_export_succeeds(server, traced):
    assert traced.post(b"").status_code == 200
    assert traced.post(b"{}", content_type="application/json").json() == {}
    assert grpc_export(server, b"", traced.headers) == b""


def test_undecodable_input_is_refused_and_harms_nothing(server, traced):
    message = "the body is not OTLP in protobuf; check the exporter's protocol and compression"
    whole = export_of(order_lookup("after").spans)
    assert refusal(traced.post(whole[:-9])) == (400, message)
    assert grpc_refusal(server, b"\xff\xff", traced.headers) == ("INVALID_ARGUMENT", message)
    for encoding, compress in [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("zstd", zstandard.compress),
    ]:
        status, said = refusal(traced.post(compress(whole)[:-20], content_encoding=encoding))
        assert (status, said.partition(":")[0]) == (400, f"the body is not valid {encoding}")
    for body in ["{", "[]", '{"resourceSpans": 3}', '{"resourceLogs": [{}]}', "[" * 100_000]:
        reply = traced.post(body, content_type="application/json")
        assert reply.status_code == 400
        assert reply.json()["message"].startswith("the body is not OTLP/JSON: ")
    assert traced.totals()["spans"] == 0
    assert traced.post(whole).is_success
    assert traced.totals()["spans"] == 4


def test_a_wrong_type_method_or_path_is_never_a_redirect(traced):
    assert refusal(traced.post(b"", content_type="text/plain"))[0] == 415
    assert refusal(traced.post(b"x", content_encoding="br")) == (
        415,
        'cannot read Content-Encoding "br"; use gzip, deflate or zstd',
    )
    assert refusal(traced.http.get("/v1/traces")) == (405, "OTLP exports are sent with POST")
    assert traced.post(b"", "/v1/traces/").status_code == 404


def test_a_span_with_an_invalid_id_is_rejected_alone(server, traced):
    trace = order_lookup("kept")
    trace.span("short", span_id=b"abc")
    trace.span("zero", trace_id=bytes(16))
    body = export_of(trace.spans)
    for reply in (traced.post(body).content, grpc_export(server, body, traced.headers)):
        partial = ExportTraceServiceResponse.FromString(reply).partial_success
        assert (partial.rejected_spans, "16 bytes" in partial.error_message) == (2, True)
    sent = as_json(trace.spans[:2]).replace(trace.spans[1].span_id.hex().encode(), b"not hex")
    reply = traced.post(sent, content_type="application/json").json()
    assert reply["partialSuccess"]["rejectedSpans"] == "1"
    assert traced.totals()["spans"] == 4


def test_an_export_over_4_mib_is_taken_and_one_over_the_limit_is_not(server, traced):
    big = Trace()
    big.agent("images", "Describe these.", more={"image": "x" * (9 << 20)})
    assert grpc_export(server, export_of(big.spans), traced.headers) == b""
    assert [run["run_id"] for run in traced.runs()] == ["images"]

    too_large = (
        413,
        "the export is over the limit of 64 MiB after inflating; "
        "lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE",
    )
    zeros = bytes(LIMIT + 1)
    assert refusal(traced.post(zstandard.compress(zeros), content_encoding="zstd")) == too_large
    assert refusal(traced.post(gzip.compress(zeros, 1), content_encoding="gzip")) == too_large
    assert refusal(traced.post(zeros)) == too_large
    code, said = grpc_refusal(server, zeros, traced.headers)
    assert (code, str(LIMIT) in said) == ("RESOURCE_EXHAUSTED", True)


def test_an_export_of_too_many_spans_is_refused(traced):
    crowd = SlicedExport(resources=[{"scopes": [{"records": [b""] * 200_001}]}])
    assert refusal(traced.post(crowd.SerializeToString())) == (
        413,
        "an export may hold 200,000 records at most; lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE",
    )


def test_an_export_needs_a_token_for_its_agent(server, api, traced, cli):
    body = export_of(order_lookup("mine").spans)
    protobuf = {"content-type": "application/x-protobuf"}
    assert httpx.post(f"{server.url}/v1/traces", content=body, headers=protobuf).status_code == 401
    assert refusal(traced.post(body, authorization="Bearer wrong"))[0] == 401
    assert grpc_refusal(server, body, {})[0] == "UNAUTHENTICATED"
    assert refusal(traced.post(body, x_evalkit_agent="other@admin"))[0] == 403

    login = f"Bearer {api.login.token}"
    assert refusal(traced.post(body, authorization=login)) == (
        400,
        "with a login token, name the agent in the header `x-evalkit-agent: NAME@WORKSPACE`",
    )
    assert refusal(traced.post(body, authorization=login, x_evalkit_agent="none@admin"))[0] == 404
    assert traced.totals()["spans"] == 0
    grpc_export(server, body, {"authorization": login, "x-evalkit-agent": traced.agent})
    assert traced.totals()["spans"] == 4

    [token] = cli.json("tokens", "list", "--agent", traced.agent)["tokens"]
    cli.text("tokens", "revoke", token["id"])
    assert grpc_refusal(server, body, traced.headers)[0] == "UNAUTHENTICATED"


def test_the_public_grpc_port_has_health_and_no_internal_service(server):
    with grpc.insecure_channel(server.grpc_url.removeprefix("http://")) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health_pb2.HealthCheckResponse.SERVING
        with pytest.raises(grpc.RpcError) as refused:
            channel.unary_unary("/evalkit.rpc.v1.CollectorService/CheckReady")(b"")
    assert refused.value.code() == grpc.StatusCode.UNIMPLEMENTED


def test_stalled_uploads_give_way_to_an_export_that_needs_their_room(server, traced):
    head = (
        "POST /v1/traces HTTP/1.1\r\nhost: here\r\nauthorization: Bearer unknown\r\n"
        f"content-type: application/x-protobuf\r\ncontent-length: {LIMIT}\r\n\r\n"
    )
    address = ("127.0.0.1", httpx.URL(server.url).port)
    with ExitStack() as stack:
        stalled = [stack.enter_context(socket.create_connection(address)) for _ in range(4)]
        for upload in stalled:
            upload.sendall(head.encode() + bytes(LIMIT - 1))
        body = export_of(order_lookup("patient").spans)
        ended = eventually(
            lambda: traced.post(body).is_success and select.select(stalled, [], [], 0)[0]
        )
        assert ended[0].recv(12) == b"HTTP/1.1 503"


def test_a_large_resource_is_not_copied_to_thousands_of_traces(traced):
    spans = [Trace().span("tick") for _ in range(1000)]
    status, message = refusal(traced.post(export_of(spans, {"notes": "x" * 10**6})))
    assert (status, "resource attributes" in message) == (413, True)
    traced.send(spans[:10], {"notes": "x" * 10**6})


def test_one_agents_slow_uploads_over_grpc_hold_up_no_other_agent(server, api, traced):
    other = Traced(api, api.post("/api/agents", {"name": unique("other")})["ref"])
    body, sent = export_of(order_lookup("slow").spans), threading.Event()

    def slowly():
        sent.wait()
        yield body

    with grpc.insecure_channel(server.grpc_url.removeprefix("http://")) as channel:
        export = channel.stream_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        metadata = list(traced.headers.items())
        slow = [export.future(slowly(), metadata=metadata) for _ in range(admission.WORKING + 4)]
        try:
            for number in range(20):
                other.send(order_lookup(f"quick-{number}").spans)
        finally:
            sent.set()
            other.http.close()
        assert [call.result() for call in slow] == [b""] * len(slow)
