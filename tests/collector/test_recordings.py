"""Real frameworks' exports, replayed into a server and compared with what really happened."""

import json
import os
import random
import subprocess

import pytest

from evalkit.domain.atif import read_atif
from tests.support.experiments import one_database
from tests.support.recordings import RECORDINGS, TOKENS, in_order, tool_calls

ATIF_PYTHON = os.environ.get("EVALKIT_TEST_ATIF_PYTHON")

# Prints each document's errors. The second check is the SDK's own, with rules beyond the models'.
VALIDATE = """
import json, sys
import atif
from atif.v1.validator import TrajectoryValidator

errors = {}
for name, document in json.load(sys.stdin).items():
    validator = TrajectoryValidator()
    validator.validate(document)
    findings = atif.validate(json.dumps(document).encode())
    found = validator.get_errors() + [str(f) for f in findings if f.severity == "error"]
    errors |= {name: found} if found else {}
print(json.dumps(errors))
"""


def replay(traced, recording):
    for body, route, content_type in recording.requests():
        traced.post(body, route, content_type=content_type).raise_for_status()


def check_trajectory(recording, trajectory):
    truth = recording.truth
    assert recording.found_in(trajectory) == recording.expected(), recording.name
    assert read_atif(trajectory) == trajectory
    assert trajectory["session_id"] == recording.run_id
    assert trajectory["agent"]["model_name"].rpartition("/")[2].startswith(truth["model"])
    assert not any(step.get("is_copied_context") for step in in_order(trajectory)), recording.name
    if recording.exports("system_prompt"):
        first = trajectory["steps"][0]
        assert (first["source"], truth["system_prompt"] in first["message"]) == ("system", True)


def check_listed_run(recording, run, trajectory):
    truth, calls = recording.truth, list(tool_calls(trajectory))
    expected = {
        "status": "ok",
        "spans": truth["span_count"] - len(recording.set_up_traces),
        "llm_calls": truth["llm_calls"],
        "tool_calls": len(truth["tool_calls"]),
        "tool_errors": sum(call["error"] for call in calls),
        "question": truth["user_messages"][0] if recording.exports("user_messages") else "",
        "answer": truth["final_answer"] if recording.exports("final_answer") else "",
    }
    expected |= {key: trajectory["final_metrics"].get(f"total_{key}") for key in TOKENS}
    expected["cost_usd"] = pytest.approx(trajectory["final_metrics"].get("total_cost_usd"))
    listed = {key: run[key] for key in expected} | {"answer": run["answer"].strip()}
    assert listed == expected, recording.name


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda recording: recording.name)
def test_a_recording_reads_as_what_happened(traced, recording):
    replay(traced, recording)

    runs = {run["run_id"]: run for run in traced.runs()}
    trajectory = traced.trajectory(recording.run_id)
    assert runs.keys() == {recording.run_id}
    check_trajectory(recording, trajectory)
    check_listed_run(recording, runs[recording.run_id], trajectory)


def test_all_recordings_shuffled_together_read_the_same_and_add_up(traced):
    spans = [export for recording in RECORDINGS for export in recording.single_spans()]
    random.Random(0).shuffle(spans)
    for recording in RECORDINGS:
        for body, route, _ in recording.requests():
            if route == "/v1/logs":
                traced.post(body, route).raise_for_status()
    for start in range(0, len(spans), 25):
        traced.post(b"".join(spans[start : start + 25])).raise_for_status()

    runs = {run["run_id"]: run for run in traced.runs(limit=1000)}
    for recording in RECORDINGS:
        check_trajectory(recording, trajectory := traced.trajectory(recording.run_id))
        check_listed_run(recording, runs[recording.run_id], trajectory)
    expected = {
        "runs": len(RECORDINGS),
        "spans": sum(r.truth["span_count"] - len(r.set_up_traces) for r in RECORDINGS),
        "llm_calls": sum(r.truth["llm_calls"] for r in RECORDINGS),
        "tool_calls": sum(len(r.truth["tool_calls"]) for r in RECORDINGS),
        "tool_errors": sum(sum(r.expected().get("tool_calls.error", ())) for r in RECORDINGS),
        **{key: sum(r.expected().get(key, 0) for r in RECORDINGS) for key in TOKENS},
    }
    totals = traced.totals()
    assert {key: totals[key] for key in expected} == expected


@one_database
@pytest.mark.skipif(not ATIF_PYTHON, reason="EVALKIT_TEST_ATIF_PYTHON names no Python with atif")
def test_every_trajectory_passes_the_official_validator(traced):
    for recording in RECORDINGS:
        replay(traced, recording)
    documents = {r.name: traced.trajectory(r.run_id) for r in RECORDINGS}
    sound = documents[RECORDINGS[0].name]
    documents["out of order"] = sound | {"steps": sound["steps"][::-1]}

    done = subprocess.run(
        [ATIF_PYTHON, "-c", VALIDATE], input=json.dumps(documents), capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    errors = json.loads(done.stdout)
    assert errors.pop("out of order")
    assert errors == {}
