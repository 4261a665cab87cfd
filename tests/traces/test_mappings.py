"""`evalkit traces mapping`, and the example in its page of the docs."""

import json
import re
from pathlib import Path

from tests.support.server import eventually
from tests.support.spans import Trace, order_lookup

PAGE = Path(__file__).parents[2] / "docs/user/mappings.md"


def example():
    """The page's first two blocks of JSON: spans, and the mapping that reads them."""
    spans, mapping = re.findall(r"```json\n(.*?)```", PAGE.read_text(), re.DOTALL)[:2]
    Path("mapping.json").write_text(mapping)
    trace, root = Trace(), None
    for span in json.loads(spans):
        added = trace.span(span["name"], span["attributes"], root)
        root = root or added
    return trace


def test_the_documented_example_is_previewed_then_rereads_history(cli, traced):
    trace = example()
    traced.send(trace.spans)
    push = ("traces", "mapping", "push", traced.agent, "mapping.json")
    preview = cli.json(*push, "--preview", trace.id.hex())
    assert (preview["moves_to"], preview["gaps"]) == (["T-17"], [])
    assert [span["kind"] for span in preview["spans"]] == ["agent", "model", "tool", "model"]
    assert "nothing was saved" in cli.text(*push, "--preview", trace.id.hex())
    assert cli.json("agents", "show", traced.agent)["mapping_version"] == 1
    assert [(run["run_id"], run["llm_calls"]) for run in traced.runs()] == [(trace.id.hex(), 0)]

    assert cli.json(*push, "--wait")["rereading"]["finished"]
    [run] = traced.runs()
    assert (run["run_id"], run["user"], run["answer"]) == ("T-17", "c-204", "It has shipped.")
    assert (run["prompt_tokens"], run["completion_tokens"], run["tool_calls"]) == (130, 19, 1)
    trajectory = traced.trajectory("T-17")
    assert trajectory == preview["trajectory"]
    question, lookup, answer = trajectory["steps"]
    assert (question["message"], answer["message"]) == ("Where is order A-1?", "It has shipped.")
    assert lookup["tool_calls"][0]["arguments"] == {"id": "A-1"}
    assert lookup["observation"]["results"][0]["content"] == "shipped"


def test_a_session_rule_regroups_history_and_going_back_undoes_it(cli, traced):
    traces = [order_lookup(f"s{n}", more={"customer": f"c{n % 3}"}) for n in range(450)]
    traced.send([span for trace in traces for span in trace.spans])
    before = traced.totals()
    Path("m.json").write_text('{"extends": "auto", "session_id": "customer"}')
    assert "about to begin" in cli.text("traces", "mapping", "push", traced.agent, "m.json")

    def progress():
        state = cli.json("traces", "mapping", "list", traced.agent)["rereading"]
        return state["finished"] and state

    assert eventually(progress) == {"finished": True, "traces_done": 450, "traces_total": 450}
    eventually(lambda: traced.totals() == before | {"runs": 3})
    cli.text("traces", "mapping", "push", traced.agent, "auto", "--wait")
    eventually(lambda: traced.totals() == before)


def test_versions_are_immutable_and_a_repeat_adds_none(cli, agent):
    mapping = ("traces", "mapping")
    assert cli.json(*mapping, "push", agent, "gen_ai")["version"] == 2
    assert cli.json(*mapping, "push", agent, "gen_ai")["created"] is False
    listed = cli.json(*mapping, "list", agent)["versions"]
    assert [(v["version"], v["active"], v["extends"], v["created_by"]) for v in listed] == [
        (2, True, ["gen_ai"], "admin"),
        (1, False, ["auto"], "admin"),
    ]
    assert "2 (active)" in cli.text(*mapping, "list", agent)
    assert cli.json(*mapping, "show", agent, "--version", 1) == {"extends": "auto"}
    assert "has no version 3; the latest is 2" in cli.error(*mapping, "show", agent, "--version", 3)
    Path("copy.json").write_text(cli.text(*mapping, "show", "--preset", "openinference"))
    assert cli.json(*mapping, "push", agent, "copy.json")["version"] == 3


def test_a_faulty_mapping_is_refused_with_its_place(cli, agent):
    Path("m.json").write_text('{"rules": [{"kind": "model", "when": {"a": true}, "modle": "m"}]}')
    assert cli.error("traces", "mapping", "push", agent, "m.json") == (
        'the mapping is not valid at rules[0]: unknown field "modle"; did you mean "model"?'
    )
    assert "the presets are auto" in cli.error("traces", "mapping", "push", agent, "nothing")
    assert cli.json("agents", "show", agent)["mapping_version"] == 1


def test_switching_back_to_otel_reuses_the_last_mapping(cli, agent):
    cli.text("traces", "mapping", "push", agent, "gen_ai")
    edit = ("agents", "edit", agent, "--trajectory-source")
    cli.text(*edit, "atif")
    assert "--trajectory-source otel" in cli.text("traces", "check", agent)
    assert cli.json(*edit, "otel")["mapping_version"] == 2
    assert cli.json("traces", "mapping", "show", agent) == {"extends": "gen_ai"}
    cli.text(*edit, "atif")
    assert cli.json(*edit, "otel", "--mapping", "vercel_ai")["mapping_version"] == 3
