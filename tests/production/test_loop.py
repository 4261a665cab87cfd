"""From a bad run in production to a regression case that tells the fixed agent from the old."""

from pathlib import Path

from opentelemetry.trace import StatusCode

from tests.support.experiments import model_call, tool_call, tool_span
from tests.support.online import Watched
from tests.support.spans import Trace, assistant, order_lookup, user


def test_a_failing_run_is_scored_found_drafted_synced_and_run(api, agent, cli, bench):
    watched = Watched(api, agent)
    watched.set("health", {"tool_errors": True})
    question, trace = "Please refund order B-2.", Trace()
    root = trace.agent("chat-7", question, "Sorry, something went wrong.")
    trace.model([user(question)], assistant(None, ("1", "refund", {"id": "B-2"})), root)
    trace.tool("refund", {"id": "B-2"}, "", root, status={"code": 2, "message": "timed out"})
    watched.send(trace.spans + order_lookup("chat-8").spans)
    watched.catch_up("health")
    watched.close()

    [found] = cli.json("runs", "list", agent, "--score", "failed", "-q", "REFUND sorry")["runs"]
    assert found["run_id"] == "chat-7"
    assert "Online rule health: failed" in cli.text("runs", "show", agent, "chat-7")
    draft = cli.json("cases", "from-run", agent, "chat-7", "--dataset", bench.dataset)
    file = Path(draft["file"])
    assert "# tool_errors failed: " in file.read_text()
    file.write_text(file.read_text() + "    tool_errors: true\n")
    cli.text("lint")
    cli.text("sync")

    tracer = bench.tracer()

    def old(input):
        with tool_span(tracer, "refund", id=input["question"][-4:-1]) as span:
            span.set_status(StatusCode.ERROR, "timed out")
        return model_call(tracer, "Sorry, something went wrong.")

    def fixed(input):
        tool_call(tracer, "refund", id=input["question"][-4:-1])
        return model_call(tracer, "Refunded.")

    runs = [
        bench.results(bench.run(task, case_ids=[draft["id"]]).experiment_id)
        for task in (old, fixed)
    ]
    assert [run["outcome"] for [run] in runs] == ["failed", "passed"]
