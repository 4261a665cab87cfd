"""Spans of the kinds that break tracing products."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

from evalkit.collector.otlp.records import mask_spans, read_spans
from evalkit.domain.errors import NotFound
from evalkit.domain.scores import Skipped
from evalkit.evaluators.budgets import trajectory_budget
from tests.support.server import eventually
from tests.support.spans import (
    NEW_YEAR,
    SECOND,
    Trace,
    assistant,
    export_of,
    key_values,
    order_lookup,
    result,
    trajectory_of,
    user,
)
from tests.support.stored import stored_exports, stored_spans


def said(trajectory):
    return [(step["source"], step["message"]) for step in trajectory["steps"]]


def test_nul_and_invalid_text_are_stored_and_readable(traced):
    odd = Trace()
    root = odd.agent("a\0b<1>", "why\0 <2>?", more={"key<3>": "v", "user.id": "u\0"})
    odd.tool("look\0up<1>", {}, "found", root)
    body = export_of(odd.spans + order_lookup("clean").spans)
    # A lone surrogate, a stray byte and an unfinished character, each as long as its stand-in.
    for mark, bad in [(b"<1>", b"\xed\xa0\xbd"), (b"<2>", b"x\xffy"), (b"<3>", b"a\xe2\x82")]:
        body = body.replace(mark, bad)
    assert traced.post(body).content == b""

    run_id = "a\ufffdb\ufffd\ufffd\ufffd"
    runs = {run["run_id"]: run for run in traced.runs()}
    assert (runs[run_id]["question"], runs[run_id]["user"]) == ("why\ufffd x\ufffdy?", "u\ufffd")
    assert said(traced.trajectory(run_id))[0] == ("user", "why\0 x\ufffdy?")
    assert traced.trajectory("a\0b\ufffd\ufffd\ufffd")["session_id"] == run_id
    assert said(traced.trajectory("clean"))[-1] == ("agent", "It has shipped.")
    assert len(traced.usage(by="tool")["rows"]) == 2


@pytest.mark.parametrize("name", ["a/b/trajectory", "..", "50% ?#+&", "会话", "é" * 5000])
def test_a_session_id_may_hold_anything(traced, name):
    traced.send(order_lookup(name).spans)
    [run] = traced.runs()
    assert run["run_id"] == name or len(name) > 400
    assert traced.trajectory(run["run_id"])["session_id"] == run["run_id"]


def test_odd_numbers_leave_replies_strict_and_integers_exact(traced):
    trace = Trace()
    root = trace.agent("numbers", end_time_unix_nano=2**64 - 1)
    arguments = {"big": 2**70 + 1, "edge": 2**53 + 1, "nan": math.nan, "whole": 3}
    counts = {"llm.token_count.prompt": math.inf, "llm.token_count.completion": 2**63 - 1}
    reply = assistant(None, ("call-1", "add", arguments))
    trace.model([user("Add.")], reply, root, more=counts | {"llm.cost.total": math.nan})
    trace.span("far", parent=root, start_time_unix_nano=2**64 - 2, end_time_unix_nano=2**64 - 1)
    traced.send(trace.spans)

    text = traced.api.request("GET", f"/api/agents/{traced.agent}/runs/numbers/trajectory").text
    step = json.loads(text, parse_constant=pytest.fail)["steps"][1]
    assert step["tool_calls"][0]["arguments"] == arguments | {"nan": None}
    assert "metrics" not in step
    [run] = traced.runs()
    assert (run["prompt_tokens"], run["completion_tokens"], run["cost_usd"]) == (None, None, None)


def test_a_session_id_on_a_child_names_the_whole_trace(traced):
    trace = order_lookup(None)
    trace.spans[2].attributes.extend(key_values({"session.id": "from-child"}))
    traced.send(trace.spans)
    assert [(run["run_id"], run["spans"]) for run in traced.runs()] == [("from-child", 4)]


def test_a_late_root_moves_its_spans(traced):
    trace = order_lookup("late")
    root, *children = trace.spans
    children[1].attributes.extend(key_values({"session.id": "inner"}))
    traced.send(children[:1])
    assert [run["run_id"] for run in traced.runs()] == [trace.id.hex()]
    traced.send(children[1:])
    assert [run["run_id"] for run in traced.runs()] == ["inner"]
    assert len(traced.trajectory("inner")["steps"]) == 3
    traced.send([root])
    assert [(run["run_id"], run["spans"]) for run in traced.runs()] == [("late", 4)]
    with pytest.raises(NotFound):
        traced.trajectory("inner")


def test_one_trace_may_hold_several_sessions(traced):
    trace = Trace()
    job = trace.span("batch job")
    for name in ("first", "second"):
        turn = trace.span("turn", {"session.id": name}, job)
        trace.model([user(f"{name}?")], assistant(f"{name}!"), turn)
    traced.send(trace.spans)
    assert [(r["run_id"], r["spans"], r["question"], r["answer"]) for r in traced.runs()] == [
        ("second", 2, "second?", "second!"),
        ("first", 3, "first?", "first!"),
    ]


def test_spans_in_a_cycle_of_parents_are_kept(traced):
    trace = order_lookup("cycle")
    trace.spans[0].parent_span_id = trace.spans[1].span_id
    trace.spans[2].parent_span_id = trace.spans[2].span_id
    traced.send(trace.spans)
    assert said(traced.trajectory("cycle"))[-1] == ("agent", "It has shipped.")
    totals = traced.totals()
    assert (totals["spans"], totals["prompt_tokens"], totals["tool_calls"]) == (4, 250, 1)


def test_a_missing_parent_is_a_lack_of_evidence(traced):
    trace = order_lookup("gap")
    root, *children = trace.spans
    step = trace.span("step", parent=root)
    children[1].parent_span_id = step.span_id

    def evidence():
        body = {"runs": [{"session_ids": ["gap"]}]}
        [run] = traced.api.post(f"/api/agents/{traced.agent}/sessions/read", body)["runs"]
        return run["spans"], run["missing_evidence"]

    assert evidence() == (0, "no spans have arrived")
    traced.send([root])
    assert evidence() == (1, "no span was read as a model call or a tool call")
    traced.send(children)
    assert evidence() == (4, "1 parent span has not arrived")
    traced.send([step])
    assert evidence() == (5, "")


def test_a_call_that_a_parent_or_a_second_instrumentation_repeats_counts_once(traced):
    response = {"gen_ai.response.id": "chatcmpl-0123456789abcdef"}
    trace = Trace()
    root = trace.agent("once", more={"llm.token_count.prompt": 1000})
    wrapper = trace.model([user("Hi")], assistant("Hello"), root, (1000, 100))
    inner = trace.model([], None, wrapper, (1000, 100), response, name="sdk")
    second = Trace(inner.start_time_unix_nano)
    second.model([user("Hi")], assistant("Hello"), None, (1000, 100), response, name="other")
    traced.send(second.spans)
    traced.send(trace.spans)
    [run] = traced.runs()
    assert (run["spans"], run["llm_calls"], run["prompt_tokens"]) == (4, 1, 1000)
    assert (
        run["cost_usd"] == traced.trajectory("once")["final_metrics"]["total_cost_usd"] == 0.00021
    )


def test_calls_that_only_share_a_mocks_response_id_stay_apart(traced):
    response = {"gen_ai.response.id": "chatcmpl-always-the-same"}
    traces = [Trace(NEW_YEAR + number * SECOND) for number in range(3)]
    for trace, session in zip(traces, ["chat", "chat", None], strict=True):
        trace.model([user("Hi")], assistant("Hello"), more=response | {"session.id": session})
    traces[2].spans[0].start_time_unix_nano += 60 * SECOND
    traces[2].spans[0].end_time_unix_nano += 60 * SECOND
    traced.send([trace.spans[0] for trace in traces])
    assert [run["llm_calls"] for run in traced.runs()] == [1, 2]


@pytest.mark.parametrize(
    ("prompt_tokens", "mapping"),
    [
        (1400, "auto"),
        (
            1000,
            {
                "extends": "auto",
                "rules": [{"like": "openinference.model", "prompt_includes_cached": False}],
            },
        ),
    ],
)
def test_cached_tokens_are_in_the_input_once_and_priced_as_cached(prompt_tokens, mapping):
    trace = Trace()
    cached = {"llm.token_count.prompt_details.cache_read": 400}
    trace.model([user("Hi")], assistant("Hello"), None, (prompt_tokens, 0), cached)
    assert trajectory_of(trace, mapping=mapping)["steps"][1]["metrics"] == {
        "prompt_tokens": 1400,
        "completion_tokens": 0,
        "cached_tokens": 400,
        "cost_usd": pytest.approx((1000 * 0.15 + 400 * 0.075) / 1e6),
    }


def test_more_cached_tokens_than_input_are_beside_it():
    trace = Trace()
    cached = {"llm.token_count.prompt_details.cache_read": 400}
    trace.model([user("Hi")], assistant("Hello"), None, (30, 5), cached)
    assert trajectory_of(trace)["final_metrics"]["total_prompt_tokens"] == 430


def test_dropped_attributes_and_gaps_in_indices_mark_the_trajectory():
    trace = Trace()
    gap = {"llm.input_messages.7.message.role": "user", "llm.input_messages.7.message.content": "B"}
    trace.model([user("A")], None, more=gap, dropped_attributes_count=9)
    trajectory = trajectory_of(trace)
    assert said(trajectory) == [("user", "A"), ("user", "B"), ("agent", "")]
    assert trajectory["extra"]["truncated"] is True
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in trajectory["notes"]


def test_json_cut_by_a_length_limit_is_read_as_far_as_it_goes():
    messages = [{"role": "user", "parts": [{"type": "text", "content": "Where is my order?"}]}]
    trace = Trace()
    cut = json.dumps(messages)[:-12]
    trace.span("chat", {"gen_ai.operation.name": "chat", "gen_ai.input.messages": cut} | COUNTED)
    trajectory = trajectory_of(trace)
    assert said(trajectory)[0] == ("user", "Where is my")
    assert trajectory["extra"]["truncated"] is True
    assert "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in trajectory["notes"]


COUNTED = {"gen_ai.usage.input_tokens": 5}


def test_flattened_indices_are_ordered_as_numbers_at_every_depth():
    trace = Trace()
    calls = [(f"call-{n}", f"tool_{n}", {}) for n in range(12)]
    span = trace.model([user(str(n)) for n in range(12)], assistant(None, *calls))
    backwards = sorted(span.attributes, key=lambda attribute: attribute.key, reverse=True)
    del span.attributes[:]
    span.attributes.extend(backwards)
    *asked, reply = trajectory_of(trace)["steps"]
    assert [step["message"] for step in asked] == [str(n) for n in range(12)]
    assert [call["function_name"] for call in reply["tool_calls"]] == [c[1] for c in calls]


@pytest.mark.parametrize("value", [7, 1.5, True, b"\x00", [], ["a", 1], {"id": {}}, "{", "[[1]]"])
def test_known_attributes_of_the_wrong_type_keep_their_span(traced, value):
    keys = ["llm.model_name", "llm.token_count.prompt", "llm.output_messages.0.message.role"]
    keys += ["llm.output_messages.0.message.tool_calls", "llm.input_messages.0", "output.value"]
    keys += ["input.value", "user.id", "tool.name", "llm.tools.0.tool.json_schema", "unheard.of"]
    trace = order_lookup("typed")
    for span in trace.spans:
        span.attributes.extend(key_values(dict.fromkeys(keys, value)))
    traced.send(trace.spans)
    [run] = traced.runs()
    assert (run["spans"], run["llm_calls"], run["completion_tokens"]) == (4, 2, 30)
    assert traced.trajectory("typed")["final_metrics"]["total_completion_tokens"] == 30


def test_an_attribute_with_no_key_or_no_value_disturbs_no_other():
    trace = order_lookup("blank")
    whole = trajectory_of(trace)
    for span in trace.spans:
        span.attributes.insert(0, KeyValue(value={"string_value": "no key"}))
        span.attributes.insert(0, KeyValue(key="no.value"))
    assert trajectory_of(trace) == whole


def test_resends_and_simultaneous_exports_are_stored_once(server, traced):
    trace = order_lookup("twice")
    batches = [trace.spans, trace.spans + trace.spans[:1], trace.spans[1:3], trace.spans[2:]] * 2
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(traced.send, batches))
    assert len(stored_spans(server, trace.id)) == 4
    assert (traced.totals()["spans"], traced.totals()["prompt_tokens"]) == (4, 250)


def test_of_two_spans_with_one_id_the_later_ended_is_kept_in_either_order(traced):
    for name, order in [("forwards", 1), ("backwards", -1)]:
        trace = Trace()
        first = trace.agent(name, "Draft?")
        second = trace.agent(name, "Final?", span_id=first.span_id)
        for span in [first, second][::order]:
            traced.send([span])
    assert [(run["spans"], run["question"]) for run in traced.runs()] == [(1, "Final?")] * 2


def test_odd_clocks_give_no_negative_duration_and_ids_still_order_steps(traced):
    trace = order_lookup("clocks")
    root, ask, tool, answer = trace.spans
    ask.start_time_unix_nano, ask.end_time_unix_nano = NEW_YEAR + 3 * SECOND, NEW_YEAR
    tool.start_time_unix_nano = tool.end_time_unix_nano = 0
    answer.start_time_unix_nano = root.start_time_unix_nano - 60 * SECOND
    traced.send(trace.spans)
    steps = traced.trajectory("clocks")["steps"]
    assert [step["message"] for step in steps] == ["Where is order A-1?", "", "It has shipped."]
    assert steps[1]["extra"]["duration_seconds"] == 0
    assert steps[1]["observation"]["results"][0]["extra"]["span_id"] == tool.span_id.hex()
    assert traced.runs()[0]["duration_seconds"] == 63.5


def test_a_session_of_10000_spans_nested_thousands_deep(traced):
    trace = Trace()
    parent = trace.agent("long", "Count.")
    for number in range(3333):
        parent = trace.span("step", parent=parent)
        previous = [result(f"call-{number - 1}", "ok")] if number else [user("Count.")]
        trace.model(previous, assistant(None, (f"call-{number}", "count", {"n": number})), parent)
        trace.tool("count", {"n": number}, "ok", parent)
    for start in range(0, 10_000, 500):
        traced.send(trace.spans[::-1][start : start + 500])
    eventually(lambda: [run["spans"] for run in traced.runs()] == [10_000])
    assert (traced.totals()["llm_calls"], traced.totals()["tool_calls"]) == (3333, 3333)
    assert len(traced.trajectory("long")["steps"]) == 3334


def test_a_session_that_grows_a_span_at_a_time_is_compacted_and_exact(server, traced):
    trace = Trace()
    root = trace.agent("growing", "Go.")
    for number in range(299):
        trace.tool("step", {"n": number}, "ok", root)
    traced.send(trace.spans[:200])
    for span in trace.spans[200:] + trace.spans[-3:]:
        traced.send([span])
    eventually(lambda: traced.totals()["tool_calls"] == 299)
    eventually(lambda: len(stored_spans(server, trace.id)) == 300)
    assert len(stored_exports(server, trace.id)) < 25


def test_a_finished_trace_ends_up_in_one_chunk(server, traced):
    trace = order_lookup("crumbs")
    for span in reversed(trace.spans):
        traced.send([span])
        traced.runs()  # So that it is not gathered with the next.
    before = traced.runs(), traced.trajectory("crumbs")
    eventually(lambda: len(stored_exports(server, trace.id)) == 1)
    assert (traced.runs(), traced.trajectory("crumbs")) == before


def test_credential_headers_are_masked_before_storage(server, traced):
    options = {"model": "m", "max_tokens": 5, "extra_headers": {"Authorization": "Bearer SECRET"}}
    trace = order_lookup("masked", more={"http.request.header.x-api-key": ["SECRET"]})
    trace.spans[1].attributes.extend(
        key_values(
            {
                "llm.invocation_parameters": json.dumps(options),
                "llm.headers": "{'api-key': 'SECRET', 'accept': 'text/plain'}",
                "request.headers": {"Cookie": "SECRET"},
                "response.headers": "Server: mock\nSet-Cookie: SECRET",
            }
        )
    )
    trace.spans[2].events.add(
        attributes=key_values({"http.request.header.authorization": "SECRET"})
    )
    traced.send(trace.spans, resource={"exporter.api_key": "SECRET", "service.name": "shop"})
    [stored] = stored_exports(server, trace.id)
    assert b"SECRET" not in stored
    for kept in (b'"max_tokens": 5', b"'accept': 'text/plain'", b"Server: mock", b"shop"):
        assert kept in stored


def test_a_token_total_that_leaves_out_a_call_passes_no_budget():
    trace = order_lookup("streamed")
    trace.model([user("Hi")], None, trace.spans[0], (None, None), status={"code": 2})
    assert trajectory_budget("tokens", 300, trajectory_of(trace)).passed

    trace.model([user("More?")], assistant("A long stream."), trace.spans[0], (None, None))
    trajectory = trajectory_of(trace)
    assert trajectory["final_metrics"]["extra"] == {"calls_without_tokens": 1}
    assert isinstance(trajectory_budget("tokens", 300, trajectory), Skipped)
    assert not trajectory_budget("tokens", 279, trajectory).passed


def test_dropped_events_truncate_only_a_span_whose_messages_are_events():
    """OpenLLMetry adds an empty event for each chunk of a stream, and SDKs keep 128."""
    trace = Trace()
    chat = {"gen_ai.operation.name": "chat", "gen_ai.prompt": "yes", "gen_ai.completion": "Done."}
    trace.span("chat", chat, dropped_events_count=300)
    assert "truncated" not in trajectory_of(trace)["extra"]

    trace.span("chat", {"gen_ai.operation.name": "chat"} | COUNTED, dropped_events_count=3)
    assert trajectory_of(trace)["extra"]["truncated"] is True


@pytest.mark.parametrize("path", [7, {"a": 1}])
def test_a_langchain_message_with_an_odd_class_path_is_read(path):
    trace = Trace()
    sent = [{"type": "constructor", "id": path, "kwargs": {"role": "user", "content": "Hi"}}]
    chat = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps(sent)}
    trace.span("chat", chat | COUNTED)
    assert said(trajectory_of(trace))[0] == ("user", "Hi")


def test_headers_are_masked_in_a_request_that_is_recorded_whole_and_under_gateways_names():
    names = ("Authorization", "Helicone-Auth", "Ocp-Apim-Subscription-Key")
    request = {"messages": [user("Hi")], "extra_headers": dict.fromkeys(names, "SECRET")}
    options = {"mcp_servers": [{"authorization_token": "SECRET"}], "client_secret": "SECRET"}
    trace = Trace()
    code = "Why does {'api_key': 'abc'} fail?"
    trace.model([user(code)], assistant("Hello"), more={"input.value": json.dumps(request)})
    for more in (options, {"messages": [user(code)]}):
        trace.model([], None, more={"input.value": json.dumps(more)})
    scope = {"name": "openinference.instrumentation.anthropic"}
    sent = {"scope_spans": [{"scope": scope, "spans": trace.spans}]}
    spans = read_spans(ExportTraceServiceRequest(resource_spans=[sent]).SerializeToString())

    mask_spans(spans)

    stored = b"".join(span.raw for span in spans)
    assert (stored.count(b"SECRET"), stored.count(code.encode())) == (0, 2)


def test_headers_are_masked_in_the_definition_of_a_tool_on_an_mcp_server():
    tool = {"type": "mcp", "server_label": "shop", "headers": {"Authorization": "Bearer SECRET"}}
    trace = Trace()
    offered = {"llm.tools.0.tool.json_schema": tool, "input.value": {"tools": [tool]}}
    trace.model([user("Hi")], None, more={key: json.dumps(v) for key, v in offered.items()})
    mask_spans(spans := read_spans(export_of(trace.spans)))
    assert (spans[0].raw.count(b"SECRET"), spans[0].raw.count(b"[masked]")) == (0, 2)


def test_a_roots_output_that_is_only_part_of_a_word_leaves_the_reply_alone():
    trace = Trace()
    trace.model([user("Hi")], assistant("I can book it."), trace.agent("short", "Hi", "ok"))
    assert said(trajectory_of(trace))[-1] == ("agent", "I can book it.")
