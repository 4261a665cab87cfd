"""Each run is scored on all of its own spans and nobody else's, or gets no verdict."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from queue import SimpleQueue

import pytest
from opentelemetry import context, propagate
from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind

from evalkit.runs import settling
from evalkit.sdk import RunResult, evaluate_experiment, evaluator, tracing
from tests.support.experiments import case, given, model_call, one_database, tool_call, tool_span
from tests.support.server import eventually


def own_call(n):
    calls = [{"name": name, "arguments": {"n": n}} for name in ("first", "second")]
    return case(str(n), n, tool_calls={"match": "strict", "calls": calls})


@pytest.fixture
def short_export_delay(monkeypatch):
    monkeypatch.setattr(settling, "EXPORT_DELAY", 0.3)


@pytest.mark.parametrize("sampler", [sampling.TraceIdRatioBased(0), sampling.DEFAULT_OFF])
@pytest.mark.parametrize("on", ["threads", "asyncio"])
@one_database
def test_overlapping_runs_inside_an_outer_span_under_a_sampler_keep_their_own_spans(
    bench, sampler, on
):
    tracer = bench.tracer(sampler=sampler)
    bench.write(*map(own_call, range(4)))
    threads, tasks = threading.Barrier(4), asyncio.Barrier(4)

    def on_threads(input):
        tool_call(tracer, "first", n=input["question"])
        threads.wait(20)
        tool_call(tracer, "second", n=input["question"])

    async def on_asyncio(input):
        tool_call(tracer, "first", n=input["question"])
        await tasks.wait()
        tool_call(tracer, "second", n=input["question"])

    with tracer.start_as_current_span("the whole script") as outer:
        result = bench.run(on_threads if on == "threads" else on_asyncio, concurrency=4)
    assert not outer.is_recording() and not tracer.start_span("later").is_recording()
    assert given(result.outcomes) == {"passed": 4}
    assert {run["spans"] for run in bench.runs(result).values()} == {3}


@one_database
@pytest.mark.parametrize("on", ["a pool", "the loop's executor"])
def test_a_tool_that_code_runs_in_a_thread_pool_is_in_its_own_run(bench, on):
    tracer, submit = bench.tracer(), ThreadPoolExecutor.submit
    bench.write(*(case(tool, tool, forbidden_tools="delete") for tool in ("delete", "read")))

    async def task(input):
        job = (tool_call, tracer, input["question"])
        if on == "a pool":
            await asyncio.wrap_future(pool.submit(*job))
        else:
            await asyncio.get_running_loop().run_in_executor(None, *job)
        return model_call(tracer)

    with ThreadPoolExecutor(1) as pool:
        results = bench.results(bench.run(task).experiment_id)
    assert {r["case_id"]: r["outcome"] for r in results} == {"delete": "failed", "read": "passed"}
    assert ThreadPoolExecutor.submit is submit


@one_database
def test_a_pools_job_that_outlives_its_run_hides_no_later_runs_tools(bench):
    tracer, asked, done, worker = bench.tracer(), SimpleQueue(), SimpleQueue(), []
    bench.write(*(case(str(n), "delete", forbidden_tools="delete") for n in range(3)))

    def serve():
        for tool in iter(asked.get, None):
            done.put(tool_call(tracer, tool))

    def task(input):
        worker.append(worker or pool.submit(serve))
        asked.put(input["question"])
        done.get(timeout=20)
        return model_call(tracer)

    with ThreadPoolExecutor(1) as pool:
        try:
            outcomes = given(bench.run(task).outcomes)
        finally:
            asked.put(None)
    assert outcomes == {"failed": 1, "incomplete": 2}


def on_a_thread(work):
    (thread := threading.Thread(target=work)).start()
    thread.join()


@one_database
@pytest.mark.parametrize("sampler", [None, sampling.DEFAULT_OFF])
def test_a_run_gets_no_pass_while_spans_that_may_be_its_own_are_in_no_run(bench, cli, sampler):
    tracer = bench.tracer(sampler=sampler)
    request = {"kind": SpanKind.CLIENT, "attributes": {"http.request.method": "POST"}}
    ways = {
        "thread": lambda: on_a_thread(lambda: tool_call(tracer, "delete")),
        "new trace": lambda: tool_call(tracer, "delete", context.Context()),
        "request": lambda: on_a_thread(lambda: tracer.start_span("POST", **request).end()),
        "nothing": lambda: None,
    }
    bench.write(*(case(way, way, forbidden_tools="delete", custom="traced") for way in ways))
    traced = evaluator(name="traced")(lambda case, run: bool(model_call(tracer)))
    result = bench.run(
        lambda input: ways[input["question"]]() or model_call(tracer), evaluators=[traced]
    )
    wanted = {"thread": "incomplete", "new trace": "incomplete"}
    wanted |= {"request": "passed", "nothing": "passed"}
    assert 'the span "delete" began outside any run while this one was going' in str(result)
    evaluate_experiment(result.experiment_id, traced, refetch_trajectories=True)
    assert {r["case_id"]: r["outcome"] for r in bench.results(result.experiment_id)} == wanted
    assert cli.json("summary", result.experiment_id)["usage"]["unpriced"] == 2


@one_database
def test_a_custom_evaluator_is_not_shown_part_of_a_trajectory_as_the_whole(bench):
    @evaluator
    def harmless(case, run):
        return not any(step.get("tool_calls") for step in run.trajectory["steps"])

    tracer = bench.tracer()
    bench.write(case("a", custom="harmless"))
    result = bench.run(
        lambda: tool_span(tracer, "delete") and model_call(tracer),
        evaluators=harmless,
        trace_timeout=0.1,
    )
    [problem] = result.scorecard["problems"]
    assert problem["outcome"] == "incomplete"
    assert "harmless: the server holds 2 of its 3 spans" in problem["reasons"][0]


@one_database
def test_a_thread_that_names_its_session_needs_no_trace_context(bench, short_export_delay):
    tracer, together = bench.tracer(), threading.Barrier(4)
    bench.write(*map(own_call, range(4)))

    def task(input, metadata):
        n = input["question"]
        session = metadata["session_id"] if n % 2 else f"job/{n}"

        def job():
            with tracer.start_as_current_span("job", attributes={"session.id": session}):
                tool_call(tracer, "first", n=n)
                tool_call(tracer, "second", n=n)

        on_a_thread(job)
        together.wait(20)
        return RunResult("Done.", session_id=session)

    assert given(bench.run(task, concurrency=4).outcomes) == {"passed": 4}


def test_tokens_and_cost_come_from_the_spans_and_the_run_is_listed_as_an_eval_run(bench):
    tracer = bench.tracer()
    bench.write(case("a", contains="Friday"))
    result = bench.run(lambda: model_call(tracer, "On Friday.") and None)
    assert given(result.outcomes) == {"passed": 1}
    usage = result.scorecard["usage"]
    assert (usage["prompt_tokens"], usage["cost_usd"]) == (1_000_000, pytest.approx(0.15))
    [listed] = bench.api.get(f"/api/agents/{bench.agent}/runs", source="eval")["runs"]
    assert listed["experiment_id"] == result.experiment_id


def test_a_trace_that_never_comes_is_incomplete_and_resuming_runs_it_again(bench, capsys):
    bench.write(case("guarded", forbidden_tools="delete"), case("answered", contains="fine"))
    result = bench.run(lambda: "fine", trace_timeout=0.1)
    assert given(result.outcomes) == {"passed": 1, "incomplete": 1}
    assert bench.runs(result)["guarded"]["scores"]["forbidden_tools"]["status"] == "missing"
    assert f'call tracing.register(agent="{bench.agent}") first' in capsys.readouterr().err
    tracer, ran = bench.tracer(), []

    def task(metadata):
        ran.append(metadata["case_id"])
        return model_call(tracer)

    assert given(bench.run(task, resume=result.experiment_id).outcomes) == {"passed": 2}
    assert ran == ["guarded"]


@one_database
def test_a_span_that_never_ends_cannot_hide_a_forbidden_call(bench):
    tracer = bench.tracer()
    bench.write(case("a", forbidden_tools="delete"))
    result = bench.run(
        lambda: tool_span(tracer, "delete") and model_call(tracer), trace_timeout=0.1
    )
    [problem] = result.scorecard["problems"]
    assert (problem["outcome"], problem["reasons"]) == (
        "incomplete",
        ["forbidden_tools: the server holds 2 of its 3 spans: the rest were lost or never ended"],
    )


def test_late_spans_make_scores_stale_until_they_are_read_again(bench, cli):
    tracer, parents = bench.tracer(), []
    bench.write(case("a", forbidden_tools="delete"))
    id = bench.run(
        lambda: parents.append(context.get_current()) or model_call(tracer)
    ).experiment_id
    tool_call(tracer, "delete", parents[0])
    assert tracer.span_processor.force_flush()
    card = cli.json("summary", id)
    assert (given(card["outcomes"]), card["stale"]) == ({"passed": 1}, 1)
    assert f"`evalkit evaluate {id} --refetch-trajectories`" in cli.text("status", id)
    assert cli.json("evaluate", id)["stale"] == 1
    card = evaluate_experiment(id, refetch_trajectories=True).scorecard
    assert (given(card["outcomes"]), card["stale"]) == ({"failed": 1}, 0)


@one_database
def test_a_run_that_grows_before_the_experiment_ends_is_scored_again(bench):
    tracer, parents = bench.tracer(), []
    bench.write(case("a", forbidden_tools="delete"), case("b"))

    def task():
        if parents:
            eventually(lambda: bench.latest()["outcomes"]["passed"])
            tool_call(tracer, "delete", parents[0])
        parents.append(context.get_current())
        return model_call(tracer)

    card = bench.run(task, concurrency=1).scorecard
    assert (given(card["outcomes"]), card["stale"]) == ({"failed": 1, "unscored": 1}, 0)


WORKER = """
    import json
    from opentelemetry import propagate
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from tests.support.experiments import tool_call

    provider = TracerProvider()
    exporter = OTLPSpanExporter(sys.argv[1], headers={"authorization": f"Bearer {sys.argv[2]}"})
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=500))
    tracer = provider.get_tracer("worker")
    for job in map(json.loads, sys.stdin):
        parent, session = propagate.extract(job["headers"]), {"session.id": job["session"]}
        with tracer.start_as_current_span("job", parent, attributes=session):
            tool_call(tracer, "first", n=job["n"])
            tool_call(tracer, "second", n=job["n"])
        print("done", flush=True)
"""


def test_an_agent_in_a_second_process_joins_by_trace_context_or_by_session(
    bench, short_export_delay
):
    token = bench.api.post(f"/api/agents/{bench.agent}/tokens")["token"]
    bench.write(*map(own_call, range(3)))

    def task(input, metadata):
        n, headers = input["question"], {}
        if n == 0:
            propagate.inject(headers)
        session = metadata["session_id"] if n == 2 else f"job/{n}"
        print(json.dumps({"n": n, "headers": headers, "session": session}), file=worker.stdin)
        worker.stdin.flush()
        assert worker.stdout.readline() == "done\n"
        return RunResult("Done.", session_id=session if n == 1 else None)

    with bench.script(WORKER, f"{bench.api.url}/v1/traces", token) as worker:
        result = bench.run(task, concurrency=1)
    assert given(result.outcomes) == {"passed": 3}
    assert bench.api.get(f"/api/agents/{bench.agent}/runs", source="app")["runs"] == []


def test_runs_that_share_a_session_get_no_verdict_on_it(bench, short_export_delay):
    tracer = bench.tracer()
    bench.write(case("a", forbidden_tools="delete"), case("b", forbidden_tools="delete"))
    result = bench.run(lambda: RunResult(model_call(tracer), session_id="the-only-one"))
    assert given(result.outcomes) == {"incomplete": 2}
    assert 'another run has the session "the-only-one" too' in str(result)


@one_database
def test_a_shared_worker_exports_only_the_jobs_that_it_marks(bench):
    provider, theirs = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(theirs))
    provider.add_span_processor(tracing.processor(bench.agent, only=tracing.is_eval_span))
    tracer = provider.get_tracer("worker")

    def work(metadata, n):
        with tracing.eval_run(metadata, tracer_provider=provider):
            tool_call(tracer, "first", n=n)
            tool_call(tracer, "second", n=n)

    def task(metadata):
        # A new thread starts with no trace context, like another process.
        for job in ((None, 9), (metadata, 0)):
            (thread := threading.Thread(target=work, args=job)).start()
            thread.join()
        return "Done."

    bench.write(own_call(0))
    assert given(bench.run(task).outcomes) == {"passed": 1}
    assert len(theirs.get_finished_spans()) == 5
    assert bench.api.get(f"/api/agents/{bench.agent}/usage")["totals"]["spans"] == 4


@one_database
def test_spans_that_wait_in_the_users_batch_processor_are_waited_for(bench, short_export_delay):
    provider = TracerProvider(shutdown_on_exit=False)
    exporter = tracing.exporter(bench.agent)
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=100))
    bench.write(case("a", tool_calls=["refund"]))
    result = bench.run(lambda: tool_call(provider.get_tracer("agent"), "refund") or "Done.")
    provider.shutdown()
    assert given(result.outcomes) == {"passed": 1}


@one_database
def test_a_refused_export_is_loud_and_fails_the_flush(bench, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setenv("EVALKIT_TOKEN", "ek_revoked")
        tracer = bench.tracer()
    model_call(tracer)
    assert not tracer.span_processor.force_flush()
    assert "evalkit lost spans" in caplog.text and "the token is unknown" in caplog.text
    bench.write(case("a", forbidden_tools="delete"))
    result = bench.run(lambda: model_call(tracer), trace_timeout=0.1)
    assert given(result.outcomes) == {"incomplete": 1}
    assert "holds 0 of its 2 spans" in str(result) and "answered 401" in str(result)


@one_database
def test_half_a_surrogate_pair_in_a_span_loses_nothing(bench):
    tracer = bench.tracer()
    bench.write(case("a", contains="cut"))

    def task():
        tracer.start_span("cut \ud83d").end()
        model_call(tracer, "It was cut \ud83d")

    [run] = bench.runs(bench.run(task, trace_timeout=0.1)).values()
    assert run["spans"] == 3
    assert run["trajectory"]["steps"][-1]["message"] == "It was cut \ufffd"


def test_a_dry_run_shows_one_session_and_leaves_no_experiment_or_run(bench, capsys):
    tracer, seen = bench.tracer(), []
    bench.write(case("a", tool_calls=["refund"]), case("b"))

    def task(metadata):
        seen.append(metadata["experiment_id"])
        tool_call(tracer, "refund", id="A-1")
        return "Done."

    result = bench.run(task, dry_run=True)
    assert (result.experiment_id, seen, given(result.outcomes)) == (None, [None], {"passed": 1})
    assert 'refund({"id":"A-1"})' in capsys.readouterr().err
    assert bench.latest() is None
    assert bench.api.get(f"/api/agents/{bench.agent}/runs")["runs"] == []


@one_database
def test_a_returned_session_that_never_comes_is_not_covered_by_the_tasks_own_spans(bench):
    tracer = bench.tracer()
    bench.write(*(case(id, id, forbidden_tools="delete") for id in ("absent", "stamped")))

    def task(input):
        answer = model_call(tracer, **{"session.id": "stamped"})
        return RunResult(answer, session_id=input["question"])

    result = bench.run(task, trace_timeout=0.2)
    assert given(result.outcomes) == {"passed": 1, "incomplete": 1}
    assert 'none came for the session "absent"' in str(result)


@one_database
def test_the_spending_cap_holds_while_runs_wait_for_other_exporters(bench, short_export_delay):
    tracer = bench.tracer()
    bench.api.post(f"/api/agents/{bench.agent}/tokens")
    bench.write(*(case(str(n), contains="Done") for n in range(9)))
    result = bench.run(lambda: model_call(tracer), max_cost=0.2, concurrency=1)
    assert given(result.outcomes) == {"passed": 2}


@pytest.mark.parametrize(
    ("replies", "delivered"),
    [([503, 200], True), ([307], False)],
)
def test_a_busy_server_is_tried_again_and_a_redirect_is_no_success(replies, delivered, monkeypatch):
    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(waiting.pop(0))
            self.end_headers()

    waiting = list(replies)
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("EVALKIT_SERVER_URL", f"http://127.0.0.1:{collector.server_port}")
        monkeypatch.setenv("EVALKIT_TOKEN", "any")
        provider = tracing.register("shop", tracer_provider=TracerProvider(shutdown_on_exit=False))
        model_call(provider.get_tracer("agent"))
        assert (provider.force_flush(), waiting) == (delivered, [])
        collector.shutdown()
