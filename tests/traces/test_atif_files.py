"""`evalkit traces import` of ATIF."""

import json
from pathlib import Path

import pytest

from evalkit.domain.atif import read_atif
from evalkit.domain.trajectories import final_answer, tool_calls, totals
from tests.support.spans import Trace

SAMPLES = Path(__file__).parents[3] / "shared/atif"


def document(question, answer, **fields):
    call = {"tool_call_id": "1", "function_name": "look", "arguments": {"n": 2**62 + 1}}
    result = {"source_call_id": "1", "content": "no", "extra": {"error": "no"}}
    metrics = {"prompt_tokens": 100, "completion_tokens": 10, "cost_usd": 0.5}
    steps = [
        {"source": "user", "message": question},
        {"source": "agent", "message": "", "tool_calls": [call], "metrics": metrics}
        | {"observation": {"results": [result]}},
        {"source": "agent", "message": answer, "metrics": metrics},
    ]
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": "chat",
        "agent": {"name": "finder", "version": "1", "model_name": "small"},
        "steps": [step | {"step_id": number} for number, step in enumerate(steps, 1)],
    } | fields


def save(name, value):
    Path(name).write_text(json.dumps(value, indent=2))
    return name


def test_a_document_is_listed_counted_and_comes_back_intact(cli, traced):
    sent = document("Where\0?", "Here")
    for _ in range(2):
        assert cli.json("traces", "import", traced.agent, save("a.json", sent))["trajectories"] == 1
    assert traced.trajectory("chat") == sent | {"schema_version": "ATIF-v1.8"}
    [run] = traced.runs()
    assert (run["question"], run["answer"], run["source"]) == ("Where\ufffd?", "Here", "app")
    assert (run["llm_calls"], run["tool_calls"], run["tool_errors"]) == (2, 1, 1)
    [row] = traced.usage(by="model")["rows"]
    assert (row["key"], row["prompt_tokens"], row["cost_usd"]) == ("small", 200, 1.0)
    check = cli.json("traces", "check", traced.agent, "chat")
    assert ([span["kind"] for span in check["spans"]], check["gaps"]) == (["atif"], [])


def test_documents_of_one_session_are_joined_and_counted_once(cli, traced):
    helper = document("Help", "Done", trajectory_id="helper")
    parts = {"subagent_trajectories": [helper]}
    second = document("And?", "Two", final_metrics={"total_prompt_tokens": 800}, **parts)
    first = document("Well?", "One", continued_trajectory_ref="second.json", **parts)
    cli.text("traces", "import", traced.agent, save("b.json", second), save("a.json", first))
    joined = read_atif(traced.trajectory("chat"))
    messages = [step["message"] for step in joined["steps"]]
    assert messages == ["Well?", "", "One", "And?", "", "Two"]
    assert len(joined["subagent_trajectories"]) == 2
    [run] = traced.runs()
    assert (run["question"], run["answer"]) == ("Well?", "Two")
    assert run["prompt_tokens"] == totals(joined).prompt_tokens == 800


def test_faulty_documents_and_version_two_are_refused(cli, traced):
    faulty = document("Where?", "Here")
    faulty["steps"][2]["message"] = 7
    error = cli.error("traces", "import", traced.agent, save("a.json", faulty))
    assert error.startswith("a.json: invalid ATIF at steps[2].message")
    Path("b.jsonl").write_text('{"type":"meta","meta":{"schema_version":"ATIF-v2.0"}}\n{}\n')
    assert "this is ATIF-v2.0" in cli.error("traces", "import", traced.agent, "b.jsonl")
    assert traced.runs() == []


def test_a_span_that_only_claims_to_hold_a_document_is_kept(traced):
    trace = Trace()
    trace.span("odd", {"evalkit.source": "atif", "evalkit.atif": 7})
    traced.send(trace.spans)
    assert [(run["spans"], run["llm_calls"]) for run in traced.runs()] == [(1, 0)]


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample files are not beside the checkout")
def test_the_published_samples_come_back_with_their_steps(cli, traced):
    [broken] = SAMPLES.glob("broken*.json")
    assert "subagent_trajectory_ref[0]" in cli.error("traces", "import", traced.agent, broken)
    files = sorted(set(SAMPLES.glob("*.json")) - {broken})
    cli.text("traces", "import", traced.agent, *files)
    runs = {run["run_id"]: run for run in traced.runs()}
    assert len(runs) == len(files) == traced.totals()["runs"]
    for file in files:
        expected = read_atif(file.read_bytes())
        run = runs[expected.get("session_id") or expected["trajectory_id"]]
        assert traced.trajectory(run["run_id"]) == expected
        assert len(expected["steps"]) == len(json.loads(file.read_bytes())["steps"])
        assert (run["prompt_tokens"], run["cost_usd"]) == totals(expected)[1::3]
        assert run["answer"] == (final_answer(expected) or "")[:2000]
        assert run["tool_calls"] == len(tool_calls(expected))
