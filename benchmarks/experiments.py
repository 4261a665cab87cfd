"""The SDK: its imports, and experiments with a task that makes one span and does nothing else."""

import contextlib
import io
import json

from benchmarks.common import Bench
from evalkit.sdk import run_experiment, tracing
from tests.support.datasets import write

ONE_CASE = """
from evalkit.sdk import run_experiment, tracing
tracer = tracing.register(agent="bench").get_tracer("agent")
def task(input):
    with tracer.start_as_current_span("chat", attributes={"openinference.span.kind": "LLM"}):
        return "fine"
assert run_experiment("one", "bench", task).outcomes["passed"] == 1
"""
IMPORTS = ("run_experiment", "tracing", "send_feedback")


def write_cases(name, count, given, evaluators):
    cases = [{"id": f"c{n}", "input": given, "evaluators": evaluators} for n in range(count)]
    write("evalkit.yaml", "cases: cases")
    write(f"cases/{name}/cases.yaml", json.dumps(cases))


def measure(bench, count):
    bench.api.post("/api/agents", {"name": "bench"})
    for name, cases in (("many", count), ("one", 1)):
        write_cases(name, cases, {"question": "How are you?"}, {"contains": "fine"})
    tracer, made = tracing.register(agent="bench").get_tracer("agent"), []

    def task(input):
        attributes = {
            "openinference.span.kind": "LLM",
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.content": input["question"],
            "llm.output_messages.0.message.role": "assistant",
            "llm.output_messages.0.message.content": "fine",
        }
        with tracer.start_as_current_span("chat", attributes=attributes):
            return "fine"

    def run(dataset):
        with contextlib.redirect_stderr(io.StringIO()):
            result = run_experiment(dataset, "bench", task)
        assert result.outcomes["passed"] == result.scorecard["planned_runs"], result
        made.append(result.outcomes["passed"])

    bench.time("one case", lambda: run("one"))
    bench.time(f"{count:,} cases", lambda: run("many"), count)
    assert bench.api.get("/api/agents/bench/usage")["totals"]["spans"] == 2 * sum(made)
    bench.time("one case, as a script", bench.script(ONE_CASE))


def main():
    with Bench(__doc__) as bench:
        for text in (
            "pass",
            "import evalkit.sdk",
            *(f"from evalkit.sdk import {i}" for i in IMPORTS),
        ):
            bench.time(f"python -c '{text}'", bench.script(text))
        measure(bench, bench.scaled(2000))


if __name__ == "__main__":
    main()
