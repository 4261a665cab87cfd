"""`evalkit traces import` and `export` of OTLP."""

import gzip
import json
from pathlib import Path

import pytest
import zstandard
from google.protobuf.json_format import MessageToDict
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evalkit.client.traces.importing import Report, _read_file
from evalkit.collector.otlp.json_format import from_protobuf
from evalkit.domain.times import DAY
from tests.support.server import unique
from tests.support.spans import NEW_YEAR, Trace, Traced, any_value, export_of, order_lookup


def exports(session):
    """Two of spans, and one of the log records that hold a model call's messages."""
    first, second = order_lookup(session), Trace(NEW_YEAR + DAY // 2)
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o-mini"}
    call = second.span("chat", attributes | {"session.id": session})
    ids = {"trace_id": second.id, "span_id": call.span_id}
    records = [
        ids | {"event_name": "gen_ai.user.message", "body": any_value({"content": "Thanks é"})},
        ids | {"event_name": "gen_ai.choice", "body": any_value({"message": {"content": "Bye"}})},
    ]
    return [
        ExportTraceServiceRequest.FromString(export_of(first.spans, {"service.version": "7"})),
        ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": records}]}]),
        ExportTraceServiceRequest.FromString(export_of(second.spans)),
    ]


def as_json(messages):
    return [from_protobuf(message) for message in messages]


def as_protobuf(messages):
    return [message.SerializeToString() for message in messages]


def lines(messages):
    return b"".join(line + b"\n" for line in as_json(messages))


def framed(bodies):
    return b"".join(len(body).to_bytes(4, "big") + body for body in bodies)


def pretty(messages):
    return "\r\n".join(json.dumps(json.loads(b), indent=2) for b in as_json(messages)).encode()


LAYOUTS = {
    "lines": lines,
    "pretty with a BOM": lambda m: b"\xef\xbb\xbf" + pretty(m),
    "after a blank line": lambda m: b"\n" + pretty(m),
    "a list": lambda m: b"[" + b",\n".join(as_json(m)) + b"]",
    "bare protobuf": lambda m: b"".join(as_protobuf(m)),
    "framed protobuf": lambda m: framed(as_protobuf(m)),
    "framed zstd protobuf": lambda m: framed(map(zstandard.compress, as_protobuf(m))),
    "framed zstd JSON": lambda m: framed(map(zstandard.compress, as_json(m))),
    "zstd lines": lambda m: b"".join(zstandard.compress(line + b"\n") for line in as_json(m)),
    "zstd around frames": lambda m: zstandard.compress(framed(as_protobuf(m))),
    "gzip lines": lambda m: gzip.compress(lines(m)),
    "gzip protobuf": lambda m: gzip.compress(b"".join(as_protobuf(m))),
}


@pytest.fixture
def other(api):
    traced = Traced(api, api.post("/api/agents", {"name": unique("agent")})["ref"])
    yield traced
    traced.http.close()


def test_every_layout_gives_the_same_run_and_a_repeat_changes_nothing(cli, traced):
    Path("files/.hidden").mkdir(parents=True)
    Path("files/.hidden/broken.json").write_text('{"resourceSpans": ')
    Path("files/README.md").write_text("# Our traces")
    for name, layout in LAYOUTS.items():
        Path("files", name).write_bytes(layout(exports(name)))
    for _ in range(2):
        reply = cli.json("traces", "import", traced.agent, "files")
        assert (reply["files"], reply["spans"], reply["log_records"]) == (12, 60, 24)
        assert reply["notes"] == [
            "files/README.md: skipped, as it is neither JSON in UTF-8 nor OTLP protobuf"
        ]
        runs = {run["run_id"]: (run["spans"], run["answer"]) for run in traced.runs()}
        assert runs == dict.fromkeys(LAYOUTS, (5, "Bye"))


@given(st.sampled_from(sorted(LAYOUTS)), st.floats(0.01, 0.99))
def test_a_file_cut_anywhere_gives_whole_records_and_says_so(layout, share):
    whole = LAYOUTS[layout](exports("chat"))
    Path("cut").write_bytes(whole[: int(len(whole) * share)])
    report = Report()
    counts = [part.records for part, _ in _read_file(Path("cut"), True, report)]
    assert counts == [4, 2, 1][: len(counts)]
    assert len(report.notes + report.errors) == 1


def test_a_live_file_is_imported_as_far_as_it_goes(cli, traced):
    whole = lines(exports("chat"))
    Path("live.jsonl").write_bytes(whole[:-20])
    result = cli.run("traces", "import", traced.agent, "live.jsonl")
    assert (result.exit_code, traced.totals()["spans"]) == (0, 4)
    assert "live.jsonl: left out record 3, as the file ends in the middle of it" in result.stderr
    Path("live.jsonl").write_bytes(whole)
    cli.text("traces", "import", traced.agent, "live.jsonl")
    assert traced.totals()["spans"] == 5


def test_faults_name_their_file_and_spare_the_rest(cli, traced):
    good = lines(exports("good"))
    Path("a.json").write_bytes(good.replace(b'"startTimeUnixNano":"', b'"startTimeUnixNano":"x'))
    Path("b.jsonl").write_bytes(good + b'{"resourceSpans": [}\n')
    Path("c.json").write_text('{"data": []}')
    Path("d.json").write_text('{"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "x"}]}]}]}')
    metric = {"name": "calls", "sum": {"data_points": [{"as_int": 1}]}}
    metrics = ExportMetricsServiceRequest(
        resource_metrics=[{"scope_metrics": [{"metrics": [metric]}]}]
    )
    Path("e.pb").write_bytes(framed(as_protobuf([metrics])))
    Path("f.json").write_text('{"resourceSpans": [],}')
    errors = cli.error("traces", "import", traced.agent, *sorted(Path().glob("?.*")))
    assert "a.json: left out 4 records: the body is not OTLP/JSON" in errors
    assert "b.jsonl: stopped at record 4: not JSON" in errors
    assert 'c.json: it has no "resourceSpans"' in errors
    assert "left out 1 record: a span needs a trace id" in errors
    assert "f.json: not JSON" in errors
    assert "e.pb: left out 1 metric" in errors
    assert traced.totals()["spans"] == 5
    assert "No such file" in cli.error("traces", "import", traced.agent, "missing.json")


def test_json_is_written_as_protobuf_writes_it_but_for_ids():
    odd = [float("nan"), float("-inf"), 0.5, 0, -(2**63), "", False, b"\xff", {"deep": ["é"]}]
    span = Trace().span("odd", {"odd": odd, "empty": ""}, kind=3, flags=256, status={"code": 2})
    span.links.add(trace_id=span.trace_id, span_id=span.span_id)
    ids = {"traceId": span.trace_id.hex(), "spanId": span.span_id.hex()}
    expected = MessageToDict(span, use_integers_for_enums=True) | ids | {"links": [ids]}
    assert json.loads(from_protobuf(span)) == expected


def test_a_viewer_is_told_which_role_an_import_needs(cli, team, dev):
    ref = team.writer.post("/api/agents", {"name": unique("agent"), "workspace": dev})["ref"]
    for layout in ("lines", "bare protobuf"):
        Path("spans").write_bytes(LAYOUTS[layout](exports("chat")))
        error = cli.error("traces", "import", ref, "spans", token=team.viewer.login.token)
        assert error.startswith("you need the writer role")


@pytest.mark.parametrize("file", ["out.jsonl", "out.pb"])
def test_an_export_imports_as_the_same_trajectories(cli, traced, other, file):
    Path("in.jsonl").write_bytes(lines(exports("first") + exports("second")))
    cli.text("traces", "import", traced.agent, "in.jsonl")
    traced.send(order_lookup("later", NEW_YEAR + 3 * DAY).spans)
    export = ("traces", "export", traced.agent, "-o", file)
    assert cli.json(*export, "first")["spans"] == 5
    assert cli.json(*export, "--since", "2027-01-02")["spans"] == 4
    assert cli.json(*export, "--until", "2027-01-02")["spans"] == 10
    assert cli.text(*export) == f"Wrote 14 spans and 4 log records to {file}.\n"
    assert 'no session or trace "third"' in cli.error(*export, "third")
    cli.text("traces", "import", other.agent, file)
    assert other.runs() == traced.runs()
    for name in ("first", "second", "later"):
        assert other.trajectory(name) == traced.trajectory(name)


@pytest.mark.parametrize("layout", ["lines", "bare protobuf"])
def test_one_export_over_the_request_limit_goes_in_and_out_whole(cli, traced, layout):
    trace = Trace()
    for _ in range(70):
        trace.span("embed", {"vector": "7" * 2**20})
    export = ExportTraceServiceRequest.FromString(export_of(trace.spans))
    Path("big").write_bytes(LAYOUTS[layout]([export]))
    assert cli.json("traces", "import", traced.agent, "big")["spans"] == 70
    assert cli.json("traces", "export", traced.agent, "-o", "big.pb")["spans"] == 70


def test_an_export_of_many_traces_holds_each_span_once(cli, traced):
    spans = [Trace().span("ping") for _ in range(2_100)]
    traced.send(spans)
    cli.text("traces", "export", traced.agent, "-o", "out.jsonl")
    pages = Path("out.jsonl").read_text().splitlines()
    ids = [
        span["spanId"]
        for page in map(json.loads, pages)
        for span in page["resourceSpans"][0]["scopeSpans"][0]["spans"]
    ]
    assert (len(pages), sorted(ids)) == (3, sorted(span.span_id.hex() for span in spans))
