"""What a task is given, what it may return, and how its faults count."""

import asyncio
import dataclasses
import hashlib
import sys
import threading
import time
from pathlib import Path

import pytest

from evalkit.domain.errors import Conflict, Invalid
from evalkit.runs import launch, store
from evalkit.sdk import RunResult, arun_experiment, evaluator, gate, run_experiment
from evalkit.sdk._binding import Task
from tests.support.experiments import case, given, model_call, one_database

VALUES = {"input": "I", "files": "F", "model": "M", "metadata": "D"}

ATIF = {
    "schema_version": "ATIF-v1.8",
    "agent": {"name": "shop", "version": "1"},
    "steps": [
        {
            "step_id": 1,
            "source": "agent",
            "message": "Refunded.",
            "tool_calls": [{"tool_call_id": "1", "function_name": "refund", "arguments": {}}],
            "metrics": {"prompt_tokens": 7, "completion_tokens": 3, "cost_usd": 0.25},
        }
    ],
}


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        (lambda metadata, input: (input, metadata), ("I", "D")),
        (lambda q: q, "I"),
        (lambda q, loud=False: (q, loud), ("I", False)),
        (lambda files, /, *, model, other=1: (files, model, other), ("F", "M", 1)),
        (lambda input, **rest: sorted(rest), ["files", "metadata", "model"]),
        (lambda *args, **kwargs: (args, kwargs), (("I",), {})),
        (lambda: "nothing", "nothing"),
    ],
)
def test_parameters_bind_by_name(task, expected):
    assert Task(task)(VALUES) == expected


def test_an_unknown_required_parameter_is_refused():
    with pytest.raises(Invalid) as refusal:
        Task(lambda input, file: None)
    assert str(refusal.value) == (
        'the task\'s parameter "file" is none of input, files, model, metadata; '
        'did you mean "files"?'
    )


@one_database
def test_the_task_gets_its_own_copy_of_the_input_and_the_files(bench):
    Path("fixtures").mkdir()
    Path("fixtures/pack.txt").write_text("headroom")
    entry = f"key: pack.txt, sha256: '{hashlib.sha256(b'headroom').hexdigest()}', context: A pack"
    (bench.folder / "fixtures.yaml").write_text(f"fixtures: [{{{entry}}}]")
    bench.write(case("a", contains="headroom") | {"fixtures": ["pack.txt"]}, file="board/a.yaml")
    seen = []

    def task(input, files, model, metadata):
        [file] = files
        seen.append((input.pop("question"), file.name, file.context, model, metadata))
        text = file.path.read_text()
        file.path.write_text("overwritten")
        return text

    result = bench.run(task, repetitions=2, model="small", concurrency=1)
    assert given(result.outcomes) == {"passed": 2}
    shared = {"experiment_id": result.experiment_id, "case_id": "a", "tags": ["board"]}
    assert seen == [
        ("Where is it?", "pack.txt", "A pack", "small", shared | own)
        for run in bench.results(result.experiment_id)
        for own in [{"repetition": run["repetition"], "session_id": run["run_id"]}]
    ]


def test_return_values_are_stored_exactly(bench):
    @dataclasses.dataclass
    class Reply:
        total: int

    returned = {
        "text": "a\0b\ud83d",
        "dict": {"big": 2**70 + 1, "nan": float("nan")},
        "dataclass": Reply(3),
        "both": RunResult(answer="yes", output=[1.0], model="other"),
        "object": object(),
    }
    bench.write(*(case(id, id) for id in returned))
    result = bench.run(lambda input: returned[input["question"]])
    runs = bench.runs(result)
    assert {id: (run["answer"], run["output"]) for id, run in runs.items()} == {
        "text": ("a\ufffdb\ufffd", None),
        "dict": (None, {"big": 2**70 + 1, "nan": None}),
        "dataclass": (None, {"total": 3}),
        "both": ("yes", [1.0]),
        "object": (None, None),
    }
    assert runs["both"]["model"] == "other"
    assert "return a string, a dict or a RunResult" in runs["object"]["error"]
    assert given(result.outcomes) == {"unscored": 4, "agent_error": 1}


@pytest.mark.parametrize("fault", [ValueError("no stock"), SystemExit(3), asyncio.CancelledError()])
@one_database
def test_one_crash_in_five_caps_the_pass_rate_at_80_percent(bench, fault):
    bench.write(*(case(str(n), n, contains="fine") for n in range(5)))

    def task(input):
        if input["question"] == 3:
            raise fault.with_traceback(None)
        return "fine"

    result = bench.run(task)
    assert given(result.outcomes) == {"passed": 4, "agent_error": 1}
    assert result.pass_rate["value"] == 0.8
    error = bench.runs(result)["3"]["error"]
    assert type(fault).__name__ in error.splitlines()[0]
    assert "raise fault" in error and "_task_agent" not in error


@one_database
def test_a_hung_task_times_out_and_holds_up_no_other(bench):
    bench.write(case("a-hangs", "hang") | {"timeout": 0.05}, case("b", contains="fine"))
    never = threading.Event()
    result = bench.run(lambda q: never.wait() if q["question"] == "hang" else "fine", concurrency=1)
    never.set()
    assert given(result.outcomes) == {"passed": 1, "agent_error": 1}
    assert bench.runs(result)["a-hangs"]["error"] == "it did not finish within 0.05 s"


@one_database
def test_a_sync_task_has_one_thread_unless_told_otherwise(bench):
    bench.write(*(case(str(n)) for n in range(20)))
    runs = bench.runs(bench.run(lambda: threading.get_ident()))
    assert len({run["output"] for run in runs.values()}) == 1


@one_database
def test_async_tasks_overlap_up_to_the_concurrency_on_the_callers_loop(bench):
    bench.write(*(case(str(n), contains="fine") for n in range(6)))

    async def main():
        three, inside = asyncio.Barrier(3), []

        async def task(input):
            inside.append(input)
            assert len(inside) <= 3
            await three.wait()
            inside.pop()
            return "fine"

        with pytest.raises(Invalid, match=r"use `await arun_experiment\(...\)`"):
            bench.run(task)
        return await arun_experiment(bench.dataset, bench.agent, task, concurrency=3, timeout=20)

    assert given(asyncio.run(main()).outcomes) == {"passed": 6}


@one_database
def test_an_async_task_that_blocks_is_timed_apart_from_the_others(bench):
    quick = [case(id, 0, budget={"seconds": 0.4}) for id in "ac"]
    bench.write(*quick, case("b", 0.5) | {"timeout": 0.1})

    async def task(input):
        time.sleep(input["question"])

    results = bench.results(bench.run(task, trace_timeout=0.1).experiment_id)
    assert [run["outcome"] for run in results] == ["passed", "agent_error", "passed"]


@one_database
def test_an_async_task_is_not_charged_for_the_time_that_another_blocks(bench):
    bench.write(
        case("a-limited", 0) | {"timeout": 0.3, "evaluators": {"contains": "Done"}},
        case("b-roomy", 0, budget={"seconds": 30}),
        case("c-tight", 0, budget={"seconds": 0.3}),
        case("d-blocking", 0.5, budget={"seconds": 0.3}),
    )

    async def block(seconds):
        time.sleep(seconds)

    async def task(input):
        await asyncio.gather(block(input["question"]))
        await asyncio.sleep(0.01)
        return "Done."

    result = bench.run(task)
    outcomes = [run["outcome"] for run in bench.results(result.experiment_id)]
    assert outcomes == ["passed", "passed", "incomplete", "failed"]
    latency = result.scorecard["latency"]
    assert latency["median"] == latency["max"]
    statuses = [gate(result, max_latency=most).checks[-1]["status"] for most in (30, 0.3)]
    assert statuses == ["passed", "failed"]


@one_database
def test_runs_whose_time_was_in_doubt_are_resumed_one_at_a_time(bench):
    bench.write(*(case(id, budget={"seconds": 0.55}) for id in "abcdef"))

    async def task():
        await asyncio.sleep(0)
        time.sleep(0.15)
        await asyncio.sleep(0)
        return "Done."

    first = bench.run(task)
    assert first.outcomes["incomplete"] >= 4
    assert given(bench.run(task, resume=first.experiment_id).outcomes) == {"passed": 6}


@one_database
def test_an_async_task_that_keeps_blocking_stops_overlapping(bench):
    bench.write(*(case(f"c{n:02}") for n in range(12)))
    going, company = set(), {}

    async def task(metadata):
        company[metadata["case_id"]] = len(going)
        going.add(metadata["case_id"])
        time.sleep(0.06)
        await asyncio.sleep(0)
        going.remove(metadata["case_id"])
        return "Done."

    bench.run(task)
    assert (company["c01"], company["c10"], company["c11"]) == (1, 0, 0)


@one_database
def test_bytes_from_a_subprocess_are_the_answer_as_text(bench):
    bench.write(case("a", equals="Café"))
    assert given(bench.run(lambda: "Café\n".encode()).outcomes) == {"passed": 1}


@one_database
def test_a_lone_evaluator_gets_the_last_message_of_a_run_with_no_answer(bench):
    @evaluator
    def answered(case, run):
        return bool(run.answer) and run.answer == run.trajectory["steps"][-1]["message"]

    bench.write(case("a", custom="answered"))
    tracer = bench.tracer()
    result = bench.run(lambda: model_call(tracer) and None, evaluators=answered)
    assert given(result.outcomes) == {"passed": 1}


@one_database
def test_a_returned_trajectory_is_scored_and_a_malformed_one_names_its_field(bench):
    bench.write(*(case(id, id, contains="Refunded", tool_calls=["refund"]) for id in ("ok", "bad")))
    broken = ATIF | {"steps": [ATIF["steps"][0] | {"tool_calls": 3}]}
    documents = {"ok": ATIF, "bad": broken}
    result = bench.run(lambda q: RunResult("Refunded.", trajectory=documents[q["question"]]))
    assert given(result.outcomes) == {"passed": 1, "incomplete": 1}
    scores = bench.runs(result)["bad"]["scores"]
    assert scores["contains"]["passed"]
    assert "steps[0].tool_calls" in scores["tool_calls"]["reason"]
    assert result.scorecard["usage"]["cost_usd"] == 0.25


def test_the_spending_cap_stops_new_runs_and_resuming_counts_what_was_spent(bench):
    bench.write(*(case(str(n), tool_calls=["refund"]) for n in range(6)))
    capped = bench.run(lambda: RunResult(trajectory=ATIF), max_cost=0.5, concurrency=1)
    card = capped.scorecard
    assert (card["status"], card["pending"]) == ("interrupted", 4)
    assert card["stop_reason"] == "it reached its spending cap of $0.5"
    options = {"resume": capped.experiment_id, "concurrency": 1}
    assert (
        bench.run(lambda: RunResult(trajectory=ATIF), max_cost=1, **options).outcomes["passed"] == 4
    )


@one_database
def test_an_answer_too_large_to_store_costs_only_its_own_run(bench, monkeypatch):
    monkeypatch.setattr(store, "MAX_BODY_BYTES", 1 << 20)
    bench.write(*(case(str(n), n, contains="x") for n in (1, 700_000, 700_001, 2_000_000)))
    result = bench.run(lambda input: "x" * input["question"])
    assert given(result.outcomes) == {"passed": 3, "incomplete": 1}
    [problem] = result.scorecard["problems"]
    assert problem["reasons"] == ["its answer was not stored: it is over the limit of 1 MiB"]


@one_database
def test_cases_are_chosen_by_split_and_id(bench):
    bench.write(case("a"), case("b"), file="tax/cases.yaml")
    bench.write(case("c"))
    assert list(bench.runs(bench.run(lambda: "", split="tax"))) == ["a", "b"]
    assert list(bench.runs(bench.run(lambda: "", case_ids="c"))) == ["c"]
    by_path = run_experiment(f"{bench.dataset}/tax", bench.agent, lambda: "", case_ids=["b"])
    assert list(bench.runs(by_path)) == ["b"]


@one_database
def test_what_cannot_work_is_refused_before_an_experiment_exists(bench, monkeypatch):
    def refusal(**options):
        with pytest.raises((Invalid, Conflict)) as caught:
            bench.run(lambda: sys.exit("the task ran"), **options)
        return str(caught.value)

    bench.write(case("a", custom=["citations"]), case("b", rubric=["Is kind"]))
    citation = evaluator(name="citation")(lambda case, run: 1)
    assert 'did you mean "citation"?' in refusal(evaluators=[citation], case_ids=["a"])
    judge = {"judge_model": "small", "judge_base_url": "http://127.0.0.1:1/v1"}
    assert refusal(case_ids=["b"], **judge).startswith(
        "no credentials.llm_providers entry for http://127.0.0.1:1/v1"
    )
    assert refusal(repetitions=0) == "repetitions must be a whole number above 0, not 0"
    assert refusal(case_ids=[]) == "case_ids is empty; leave it out to run every case"
    with pytest.warns(UserWarning, match="the task has no `model` parameter"):
        refusal(model="small", timeout=-1)
    bench.api.patch(f"/api/agents/{bench.agent}", {"harness_url": "http://127.0.0.1:1"})
    assert refusal().endswith(f"run `evalkit run {bench.dataset} --agent {bench.agent}`")
    monkeypatch.setattr(launch, "scoring_build", lambda: "another")
    assert "(another) and the server runs" in refusal()
    monkeypatch.setattr(launch, "VERSION", "0.0.1")
    assert refusal().endswith("run `evalkit update`")
    assert bench.latest() is None


@one_database
def test_a_dataset_may_be_given_as_the_path_of_its_folder_or_of_a_part(bench):
    bench.write(case("a", contains="Done"))
    bench.write(case("b", contains="Done"), file="late/b.yaml")

    def ran(path):
        return sorted(bench.runs(run_experiment(path, bench.agent, lambda input: "Done.")))

    assert ran(bench.folder / "late" / "b.yaml") == ["b"]
    with pytest.raises(Invalid, match="cases is the folder of all the datasets"):
        ran(Path("cases"))
    Path("evalkit.yaml").unlink()
    assert ran(bench.folder.absolute()) == ["a", "b"]
