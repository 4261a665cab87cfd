"""Small inputs that would otherwise take all time or memory, or break whatever reads them."""

import io
import json
import socket
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import zstandard

from evalkit.client import pages
from evalkit.client.traces import layouts
from evalkit.collector.mapping.document import check_mapping
from evalkit.datasets.inputs import input_faults
from evalkit.domain.atif import read_atif
from evalkit.domain.cases import Case
from evalkit.domain.errors import Invalid, TooLarge
from evalkit.domain.jsontext import as_text
from evalkit.domain.yamltext import YamlFile
from evalkit.evaluators import patterns
from evalkit.evaluators.config import check_evaluators
from evalkit.gateway.web.protection import COOKIE
from evalkit.storage.backup_files import read_backup
from tests.support.experiments import Bench, case, given, one_database
from tests.support.scoring import score
from tests.support.spans import Trace, assistant, user
from tests.support.trajectories import trajectory


def nested(levels):
    return '{"a":' * levels + "1" + "}" * levels


def test_a_pattern_with_huge_counts_is_never_compiled():
    huge = "(a{900}){900}"
    said = f"/{huge}/ repeats too often; use + or * for a large count"
    assert [problem.message for problem in check_evaluators({"regex": huge})] == [said]
    assert score({"json_schema": {"pattern": huge}}, '"a"').reason == said
    assert score({"regex": r"(\d{4}-){3}.{0,1000000}"}, "1234-" * 3).passed


def test_an_amount_that_no_float_holds_is_refused():
    [problem] = check_evaluators({"budget": {"seconds": 10**400}})
    assert problem.message == "the number is too large"


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ({"$ref": "#"}, "the schema refers to itself without end"),
        ({"multipleOf": 0.5}, "the schema cannot be applied to this value"),
    ],
)
def test_a_schema_that_cannot_be_applied_says_why(schema, said):
    assert score({"json_schema": schema}, "9" * 400).reason.startswith(said)
    with pytest.raises(Invalid, match=said):
        list(input_faults(schema, [Case("a", 10**400)]))


def test_a_schema_whose_references_multiply_is_stopped(monkeypatch):
    monkeypatch.setattr(patterns, "MAX_SCHEMA_SECONDS", 0.01)
    twice = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    schema = {"$ref": "#/$defs/0", "$defs": twice | {"40": {}}}
    assert score({"json_schema": schema}, "1").reason.startswith("the schema took over 0.01 s")


def test_unique_items_are_told_apart_as_json_schema_does_in_a_long_list():
    def unique(items):
        return score({"json_schema": {"uniqueItems": True}}, json.dumps(items)).passed

    assert unique([1, True, "1", [1], [True], *({"id": n} for n in range(20_000))])
    assert not unique([{"a": 1, "b": [2]}, {"b": [2.0], "a": 1}])


def test_the_lines_of_many_keys_in_one_mapping_are_found():
    """In the square of their number, this would outlast the tests' time limit."""
    file = YamlFile("a.yaml", "".join(f"k{n}: 1\n" for n in range(40_000)))
    assert [file.problem((0, f"k{n}"), "").line for n in range(40_000)] == [*range(1, 40_001)]


def test_anchors_around_many_aliases_are_read():
    opening = "[&a [" + "1," * 1000 + "], " + "".join(f"&b{n} [" for n in range(60))
    assert YamlFile("a.yaml", opening + "*a," * 3900 + "]" * 61).problems == []


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        ([{"input": {"attribute": "a", "path": "|".join(["[@,@]"] * 40)}}], "1,000 copies"),
        ([{"input": list(map(str, range(101)))}], "a field may have 100 sources at most"),
        ([{"input": {"attribute": "a", "path": f"a[{'9' * 5000}]"}}], "is not JMESPath"),
        ([{}] * 501, "a mapping may have 500 rules at most"),
    ],
)
def test_a_mapping_past_its_limits_is_refused(rules, said):
    mapping = {"rules": [{"kind": "tool", "when": {"a": True}} | rule for rule in rules]}
    with pytest.raises(Invalid, match=said):
        check_mapping(json.dumps(mapping).encode())


def test_a_frame_of_a_trace_file_inflates_no_further_than_the_limit(monkeypatch):
    monkeypatch.setattr(layouts, "MAX_FRAME_BYTES", 1 << 24)
    frame = zstandard.compress(bytes(1 << 25))
    with pytest.raises(ValueError, match="over the limit"):
        next(layouts.read_records(io.BufferedReader(io.BytesIO(len(frame).to_bytes(4) + frame))))


def test_a_backup_with_a_piece_that_cannot_be_read_is_damaged():
    Path("a").write_bytes(zstandard.compress(b"evalkit backup 1\n\0\0\0\1\xc1\0\0\0\0"))
    with pytest.raises(Invalid, match="is damaged"):
        list(read_backup(Path("a")))


def test_atif_sets_aside_a_reference_whatever_its_extra_holds():
    document = trajectory("ask")
    [result] = document["steps"][1]["observation"]["results"]
    result |= {"subagent_trajectory_ref": [{}], "extra": {"subagent_trajectory_ref": 5}}
    [read] = read_atif(document)["steps"][1]["observation"]["results"]
    assert read["extra"] == {"subagent_trajectory_ref": [{}]}


def test_atif_keeps_deep_arguments_as_text_and_refuses_other_deep_values():
    document = trajectory("ask")
    document["steps"][1]["tool_calls"][0]["arguments"] = nested(900)
    [call] = read_atif(document)["steps"][1]["tool_calls"]
    assert (call["arguments"], call["extra"]) == ({}, {"raw_arguments": nested(900)})
    with pytest.raises(Invalid, match="nested 200 levels deep or more"):
        read_atif(trajectory(extra=json.loads(nested(200))))


@one_database
def test_a_trace_of_any_depth_gives_a_trajectory_that_can_be_read(api, traced):
    trace = Trace()
    parent = trace.agent("deep", "Hi", "Done.")
    trace.tool("loop", {}, "ok", parent, {"input.value": nested(900)})
    for _ in range(40):
        definition = {"llm.tools.0.tool.json_schema": f'{{"name":"a","parameters":{nested(900)}}}'}
        trace.model([user("Hi")], assistant("Ask."), parent, more=definition)
        parent = trace.tool("ask", {}, "ok", parent)
    traced.send(trace.spans)
    document = read_atif(traced.trajectory("deep"))
    calls = [call for step in document["steps"] for call in step.get("tool_calls", ())]
    assert calls[0]["arguments"] == {"input": "[nested 100 levels deep or more]"}


@one_database
def test_a_run_whose_output_is_too_deep_is_recorded_without_it(api, agent):
    bench = Bench(api, agent)
    bench.write(case("a", contains="1"))
    result = bench.run(lambda input: json.loads(nested(300)))
    assert given(result.outcomes) == {"incomplete": 1}
    assert "a value is nested 250 levels deep or more" in bench.runs(result)["a"]["error"]


@one_database
def test_what_a_driver_reports_is_checked_before_it_is_stored(api, agent):
    bench = Bench(api, agent)
    bench.write(case("a", contains="Done"))
    id = bench.run(lambda input: "Done.").experiment_id
    slots = [{"case_id": "a", "repetition": 1}]
    [run] = api.post(f"/api/experiments/{id}/runs/read", {"slots": slots})["runs"]

    def record(**fields):
        api.post(f"/api/experiments/{id}/runs", {"attempt": 1, "runs": [run | fields]})

    for fields, said in (
        ({"artifacts": [5]}, r"artifacts\[0\]: expected a mapping"),
        ({"workspace": {}}, 'workspace: "files" is missing'),
        ({"trajectory": {"steps": []}}, "invalid ATIF at steps: the list is empty"),
    ):
        with pytest.raises(Invalid, match=said):
            record(**fields)
    record(trajectory={"agent": {"name": "a"}, "steps": [{"source": "agent"}]})
    page = api.url + pages.run(agent, run["run_id"])
    assert httpx.get(page, cookies={COOKIE: api.login.token}).status_code == 200

    api.post(f"/api/experiments/{id}/finish", {"attempt": 1})
    with pytest.raises(Invalid, match="judge: expected a mapping, found a list"):
        api.post(f"/api/experiments/{id}/claim", {"judge": ["a"]})
    with pytest.raises(Invalid, match="may have 64 KiB in all"):
        api.post(f"/api/experiments/{id}/claim", {"python_evaluators": ["a" * 70_000]})
    with pytest.raises(TooLarge, match="nested 250 levels"):
        record(output=json.loads(nested(250)))
    with pytest.raises(Invalid, match="1,000 datasets at most"):
        api.post("/api/sync", {"datasets": [{"name": f"d{n}"} for n in range(1001)]})


def raw_reply(server, request):
    """To a request that is never finished."""
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), 10) as connection:
        with suppress(ConnectionError):
            connection.sendall(request)
        return connection.recv(4096)


@one_database
def test_a_stranger_can_make_the_server_hold_neither_endless_headers_nor_a_large_body(server):
    head = b"POST /api/sync HTTP/1.1\r\nhost: a\r\nauthorization: Bearer wrong\r\n"
    assert b"may have 256 KiB at most" in raw_reply(server, head + b"a: " + b"a" * (256 << 10))
    for size in (b"content-length: 60000000", b"transfer-encoding: chunked"):
        assert raw_reply(server, head + size + b"\r\n\r\n").startswith(b"HTTP/1.1 401")


@one_database
def test_a_form_whose_origin_is_no_url_is_refused(server):
    assert httpx.post(f"{server.url}/login", headers={"origin": "http://["}).status_code == 403


@one_database
def test_a_refusal_of_long_input_still_names_its_mend(api):
    with pytest.raises(Invalid, match="is not a valid agent name; use up to 100 letters"):
        api.post("/api/agents", {"name": "é" * 5000})
    with pytest.raises(Invalid, match="a URL may have 2,000 characters at most"):
        api.post("/api/agents", {"name": "long", "harness_url": f"{api.url}/{'a' * 2000}"})
    form = httpx.post(f"{api.url}/login", content="&".join(["a=1"] * 2001))
    assert form.json()["detail"] == "a form may have 2,000 fields at most; choose fewer"


def test_a_value_too_deep_to_write_is_named_as_such():
    value = []
    for _ in range(100_000):
        value = [value]
    assert as_text(value) == "[nested too deeply]"


def test_an_input_schema_that_is_too_deep_to_print_is_refused():
    with pytest.raises(Invalid, match="input_schema cannot be used"):
        list(input_faults({"type": json.loads(nested(600))}, []))


def test_a_spans_name_is_no_count_of_tokens(api, traced):
    rule = {"when": {"$name": "chat"}, "kind": "model", "prompt_tokens": "$name"}
    rule["completion_tokens"] = "llm.token_count.completion"
    api.post(f"/api/agents/{traced.agent}/mappings", {"mapping": {"rules": [rule]}})
    (trace := Trace()).model([user("Hello")], assistant("Hi"))
    traced.send(trace.spans)
    assert [(run["prompt_tokens"], run["completion_tokens"]) for run in traced.runs()] == [
        (None, 10)
    ]
