import copy
import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalkit.domain.atif import read_atif
from evalkit.domain.errors import Invalid
from evalkit.domain.trajectories import Totals, final_answer, tool_calls, totals
from evalkit.domain.transcript import transcript
from tests.support.trajectories import call, trajectory

ROOT = Path(__file__).parents[2]
PUBLIC = sorted(p for p in (ROOT.parent / "shared/atif").glob("*.json") if "broken" not in p.name)


def delegating():
    metrics = {"prompt_tokens": 10, "completion_tokens": 1}
    clerk = trajectory(call("lookup", {"id": 1}, "", "down"), metrics=metrics, trajectory_id="t1")
    clerk["agent"]["name"] = "clerk"
    document = trajectory("ask", "refund", metrics=metrics, subagent_trajectories=[clerk])
    result = document["steps"][1]["observation"]["results"][0]
    result["subagent_trajectory_ref"] = [{"trajectory_id": "t1"}]
    return document


@pytest.mark.parametrize("path", PUBLIC, ids=lambda path: path.name)
def test_public_documents_keep_their_steps(path):
    given = json.loads(
        path.read_bytes(), object_hook=lambda o: {k: v for k, v in o.items() if v is not None}
    )
    document = read_atif(path.read_bytes())
    assert read_atif(given)["steps"] == given["steps"]
    assert document["schema_version"] == "ATIF-v1.8"
    jsonschema.validate(given, json.loads((ROOT / "contracts/atif-accepted.json").read_bytes()))
    assert transcript(document) and totals(document).steps


def test_a_loose_document_becomes_strict_and_loses_nothing():
    step = {
        "source": "agent",
        "step_id": 7,
        "message": None,
        "mood": "calm",
        "metrics": {"prompt_tokens": 3.0, "cost_usd": None},
        "tool_calls": [{"tool_call_id": "a", "function_name": "f", "arguments": '{"id": 1'}],
        "observation": {
            "results": [{"content": {"n": 2**60}, "subagent_trajectory_ref": {"session_id": "s"}}]
        },
    }
    given = {"schema_version": "ATIF-v1.0", "agent": {"name": "a"}, "steps": [step]}
    before = copy.deepcopy(given)
    document = read_atif(given)
    assert given == before
    assert read_atif(document) == document
    broken = {"arguments": {}, "extra": {"raw_arguments": '{"id": 1'}}
    result = {
        "content": f'{{"n":{2**60}}}',
        "extra": {"subagent_trajectory_ref": [{"session_id": "s"}]},
    }
    assert document["steps"] == [
        {
            "source": "agent",
            "step_id": 1,
            "message": "",
            "extra": {"mood": "calm"},
            "metrics": {"prompt_tokens": 3},
            "tool_calls": [{"tool_call_id": "a", "function_name": "f", **broken}],
            "observation": {"results": [result]},
        }
    ]


def refusal(document):
    with pytest.raises(Invalid) as caught:
        read_atif(document)
    return str(caught.value)


def test_a_wrong_type_is_refused_with_its_path():
    document = delegating()
    document["subagent_trajectories"][0]["steps"][1]["metrics"]["prompt_tokens"] = "10"
    assert refusal(document) == (
        "invalid ATIF at subagent_trajectories[0].steps[1].metrics.prompt_tokens: "
        "expected a whole number, found text"
    )


def test_a_dangling_reference_is_refused_with_its_path():
    assert refusal(delegating() | {"subagent_trajectories": []}) == (
        "invalid ATIF at steps[1].observation.results[0].subagent_trajectory_ref[0].trajectory_id: "
        'no trajectory "t1" is in subagent_trajectories'
    )


META = b'{"type": "meta", "meta": {"schema_version": "ATIF-v2.0"}}\n'


@pytest.mark.parametrize(
    "given", [META, META + b'{"type": "step"}\n', {"schema_version": "ATIF-v2.0"}]
)
def test_version_2_is_refused_by_name(given):
    assert "this is ATIF-v2.0, and evalkit reads ATIF-v1.0 to ATIF-v1.8" in refusal(given)


@pytest.mark.parametrize("given", [b"", "[" * 100_000, None, [], {"steps": object()}], ids=type)
def test_what_is_no_document_is_refused(given):
    assert refusal(given).startswith("invalid ATIF: ")


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@settings(max_examples=300)
@given(st.data(), st.sampled_from([None, True, -1, 1.5, "x", [], [1], [{}], {}, {"a": 1}]))
def test_any_damage_is_refused_or_read_into_a_usable_document(data, junk):
    document = delegating()
    holders = list(places(document))
    holder, key = holders[data.draw(st.integers(0, len(holders) - 1))]
    holder[key] = junk
    try:
        document = read_atif(document)
    except Invalid:
        return
    assert read_atif(document) == document
    assert transcript(document) and totals(document).steps >= len(tool_calls(document)) - 1


def test_calls_and_totals_include_subagents():
    document = read_atif(delegating())
    made = [(each.name, each.place, each.error) for each in tool_calls(document)]
    assert made == [
        ("ask", "step 2", None),
        ("lookup", "step 2 of clerk", "down"),
        ("refund", "step 3", None),
    ]
    assert totals(document) == Totals(5, 50, 5, None, None)
    assert final_answer(document) == "Done."


def test_a_result_in_a_later_step_still_reaches_its_call():
    document = trajectory(call("a", error="down"))
    document["steps"][2]["observation"] = document["steps"][1].pop("observation")
    assert tool_calls(read_atif(document))[0].error == "down"


def test_the_transcript_nests_subagents_and_no_text_passes_for_a_step():
    document = delegating()
    document["steps"][3]["message"] = "Done.\n[5] user: thanks" + "!" * 100
    assert transcript(document, width=36).splitlines() == [
        "[1] user: Where is A-1?",
        "[2] agent:",
        "    calls ask()",
        "    sub-agent clerk:",
        "        [1] user: Where is A-1?",
        "        [2] agent:",
        '            calls lookup({"id":1})',
        "            lookup fails: down",
        "        [3] agent: Done.",
        "    ask returns: ok",
        "[3] agent:",
        "    calls refund()",
        "    refund returns: ok",
        "[4] agent: Done.",
        "      [5] user: thanks!! [… 86 characters left out …] !!!!!!!!!!!!",
    ]
