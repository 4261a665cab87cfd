"""`evalkit traces check`: each gap is found, with its cause and its mend."""

import json

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from evalkit.client.routes import path
from tests.support.server import eventually, unique
from tests.support.spans import Trace, Traced, assistant, export_of, order_lookup, user


@pytest.fixture
def gaps(cli, traced):
    def check(trace, resource=None):
        traced.send(trace.spans, resource)
        reply = cli.json("traces", "check", traced.agent, trace.id.hex())
        return {gap["code"]: f"{gap['cause']} {gap['mend']}" for gap in reply["gaps"]}

    return check


def one_call(session="chat", **options):
    trace = Trace()
    trace.model([user("Hi")], assistant("Hello"), trace.agent(session), **options)
    return trace


def test_a_sound_session_shows_its_tree_and_trajectory(cli, traced):
    trace = order_lookup("a/b ?\x1b[2J")
    traced.send(trace.spans)
    text = cli.text("traces", "check", traced.agent, "a/b ?\x1b[2J")
    lines = [" ".join(line.split()) for line in text.splitlines()]
    chat = trace.spans[1].span_id.hex()
    assert f"· chat {chat} model openinference.model gpt-4o-mini, 100 in, 10 out" in lines
    assert "Trajectory: 3 steps, 250 tokens in and 30 out, $0.00005" in text
    assert 'calls get_order({"id":"A-1"})' in lines
    assert lines[-1] == "No gaps were found."
    assert "\x1b" not in text
    assert cli.text("traces", "check", traced.agent, trace.id.hex().upper()) == text


def test_spans_that_record_one_call_are_shown_as_merged(cli, traced):
    trace = Trace()
    outer = trace.model([user("Hi")], assistant("Hello"), trace.agent("chat"))
    inner = trace.model([user("Hi")], assistant("Hello"), outer)
    traced.send(trace.spans)
    spans = cli.json("traces", "check", traced.agent, "chat")["spans"]
    assert [(s["depth"], s["counted"], s["merged_into"]) for s in spans] == [
        (0, False, None),
        (1, False, inner.span_id.hex()),
        (2, True, None),
    ]


def test_the_suggested_mapping_mends_a_missing_session_id(cli, traced, gaps, tmp_path):
    trace = order_lookup(None, more={"app.conversation_id": "c-7", "thread.id": 140_000})
    found = gaps(trace, {"job.id": "nightly"})
    assert list(found) == ["no_session_id"]
    advice = found["no_session_id"]
    assert 'candidates: app.conversation_id = "c-7", job.id (resource) = "nightly".' in advice
    (tmp_path / "m.json").write_text(advice[advice.index("{") : advice.rindex("}") + 1])
    cli.text("traces", "mapping", "push", traced.agent, "m.json", "--wait")
    assert [run["run_id"] for run in traced.runs()] == ["c-7"]


def test_each_gap_names_its_mend(gaps):
    def only(code, trace):
        found = gaps(trace)
        assert list(found) == [code]
        return found[code]

    silent = Trace()
    silent.model([], None, silent.agent("silent"))
    assert "CAPTURE_MESSAGE_CONTENT" in only("no_content", silent)
    dropped = only("attributes_dropped", one_call("dropped", dropped_attributes_count=7))
    assert "dropped 7 attributes from 1 span. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in dropped
    cut = Trace()
    messages = json.dumps([user("Hi"), user("And a long question")])[:-9]
    cut.model([], assistant("Hello"), cut.agent("cut"), more={"gen_ai.input.messages": messages})
    assert "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in only("values_cut", cut)
    assert "include_usage" in only("no_tokens", one_call("uncounted", tokens=(None, None)))
    private = one_call("private", more={"llm.model_name": "our llm"})
    assert "`evalkit prices set 'our llm' --input" in only("no_price", private)
    assert "not named" in only("no_model", one_call("unnamed", more={"llm.model_name": None}))
    plain = Trace()
    plain.span("ask", {"session.id": "plain", "my.prompt": "Hi"})
    assert "Their attributes: my.prompt, session.id." in only("no_calls", plain)
    orphaned = one_call("orphaned", parent_span_id=b"12345678")
    assert b"12345678".hex() in only("missing_parents", orphaned)


def test_log_records_without_their_span_are_reported(cli, traced, gaps):
    trace = one_call()
    record = {"trace_id": trace.id, "span_id": b"12345678"}
    logs = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": [record]}]}])
    traced.post(logs.SerializeToString(), "/v1/logs")
    alone = cli.run("traces", "check", traced.agent, trace.id.hex())
    assert (alone.exit_code, "1 log record came without" in alone.stdout) == (1, True)
    assert list(gaps(trace)) == ["logs_without_span"]


def test_refusals_explain_why_nothing_arrives(cli, traced):
    traced.post(b"\xff not protobuf")
    traced.post(export_of(one_call().spans), authorization="Bearer expired")

    def refusals():
        listed = cli.json("traces", "check", traced.agent)["refusals"]
        found = {(r["cause"], r["this_agent"]): r["message"] for r in listed}
        return {("undecodable", True), ("bad token", False)} <= found.keys() and found

    found = eventually(refusals)
    assert "not OTLP" in found["undecodable", True]
    assert found["bad token", False] == ""
    text = cli.text("traces", "check", traced.agent)
    assert f"No span has arrived for {traced.agent}." in text
    assert f"evalkit tokens create --agent {traced.agent}" in text
    traced.send(order_lookup("first").spans)
    assert "Where is order A-1?" in cli.text("traces", "check", traced.agent)


def test_a_session_under_another_agent_is_named_only_to_its_readers(cli, team, traced):
    name = unique("session")
    traced.send(order_lookup(name).spans)
    for api, codes in ((team.admin, ["wrong_agent"]), (team.stranger, ["not_arrived"])):
        other = api.post("/api/agents", {"name": unique("agent")})["ref"]
        result = cli.run("traces", "check", other, name, "--json", token=api.login.token)
        assert result.exit_code == 1
        assert [gap["code"] for gap in json.loads(result.stdout)["gaps"]] == codes
        assert (traced.agent in result.stdout) == (api is team.admin)


def test_an_idle_agent_points_to_one_that_is_receiving(team):
    api = team.writer
    idle, busy = (api.post("/api/agents", {"name": unique("agent")})["ref"] for _ in range(2))
    exporter = Traced(api, busy)
    exporter.send(order_lookup("chat", start=2**62).spans)
    exporter.http.close()
    gaps = api.get(path("/api/agents/{}/traces/check", idle))["gaps"]
    assert [gap["code"] for gap in gaps][:2] == ["nothing_arrived", "wrong_agent"]
    assert busy in gaps[1]["cause"]


def test_a_chain_of_ten_thousand_spans_is_abridged(cli, traced):
    trace = Trace()
    span = trace.agent("deep")
    for _ in range(9_999):
        span = trace.span("step", parent_span_id=span.span_id)
    traced.send(trace.spans)
    text = cli.text("traces", "check", traced.agent, "deep")
    assert "10,000 spans in 1 trace" in text
    assert "(9999 deep) step" in text
    assert len(text) < 40_000


def test_a_span_comes_back_with_its_raw_attributes(api, traced):
    trace = Trace()
    span = trace.span("ask", {"big": 2**62 + 1}, events=[{"name": "retry"}])
    traced.send(trace.spans, {"service.name": "shop"})
    route = path(
        "/api/agents/{}/traces/{}/spans/{}", traced.agent, trace.id.hex(), span.span_id.hex()
    )
    raw = api.get(route)
    assert (raw["attributes"], raw["resource"]) == ({"big": 2**62 + 1}, {"service.name": "shop"})
    assert [event["name"] for event in raw["events"]] == ["retry"]
