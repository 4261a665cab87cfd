"""An agent's runs are its experiments' runs together with the sessions that none claims."""

from evalkit.sdk import RunResult
from tests.support.experiments import model_call, tool_call
from tests.support.spans import order_lookup, trajectory_of


def test_a_run_with_no_spans_is_listed_with_its_case_and_scores(bench, traced):
    result = bench.run(lambda input: "No idea.")
    [run] = traced.runs()
    assert (run["source"], run["score"], run["case_id"]) == ("eval", "failed", "late")
    assert (run["question"], run["answer"]) == ("Where is my parcel?", "No idea.")
    assert traced.runs(experiment_id=result.experiment_id, q="parcel") == [run]
    assert traced.runs(evaluator="contains", score="failed") == [run]
    assert traced.runs(score="passed") == traced.runs(source="app") == []
    shown = traced.show(run["run_id"])
    assert (shown["case"]["id"], shown["scores"]["contains"]["passed"]) == ("late", False)


def test_a_returned_trajectory_is_listed_counted_and_served(bench, traced):
    own = trajectory_of(order_lookup("own"))
    bench.run(lambda input: RunResult(answer="It has shipped.", trajectory=own))
    [run] = traced.runs(tool="get_order", model="gpt-4o-mini")
    assert (run["llm_calls"], run["prompt_tokens"], run["score"]) == (2, 250, "passed")
    assert traced.trajectory(run["run_id"])["steps"] == own["steps"]
    assert (traced.totals()["runs"], traced.totals()["prompt_tokens"]) == (1, 250)


def test_a_run_with_two_sessions_is_listed_once_and_keeps_what_it_was_scored_on(bench, traced):
    tracer, worker = bench.tracer(), "an id that is stored shortened " * 15

    def task(input):
        tool_call(tracer, "enqueue")
        model_call(tracer)
        traced.send(order_lookup(worker).spans)
        return RunResult(answer="It has shipped.", session_id=worker)

    bench.run(task)
    [run] = traced.runs()
    assert (run["spans"], run["llm_calls"], run["tools"]) == (7, 3, ["enqueue", "get_order"])
    scored = traced.trajectory(run["run_id"])
    traced.send(order_lookup(worker).spans)
    assert (traced.totals()["runs"], traced.totals()["spans"]) == (1, 11)
    assert traced.trajectory(run["run_id"]) == traced.trajectory(worker) == scored
    assert traced.show(worker, with_trajectory=True)["trajectory"] == scored
