"""SDK experiments against a real server: python -m benchmarks.experiments [--postgresql]"""

import argparse
import contextlib
import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from evalkit.sdk import run_experiment, tracing
from tests.support import postgresql
from tests.support.server import Server

CASES, ROUNDS = 2000, 3

ONE_CASE = """
from evalkit.sdk import run_experiment, tracing
tracer = tracing.register(agent="bench").get_tracer("agent")
def task(input):
    with tracer.start_as_current_span("chat", attributes={"openinference.span.kind": "LLM"}):
        return "fine"
assert run_experiment("one", "bench", task).outcomes["passed"] == 1
"""


def median_seconds(action, rounds=ROUNDS):
    taken = []
    for _ in range(rounds):
        began = time.perf_counter()
        action()
        taken.append(time.perf_counter() - began)
    return statistics.median(taken)


def write_cases(name, count):
    Path("cases", name).mkdir(parents=True)
    lines = (
        f"- {{id: case-{n}, input: {{question: Question {n}}}, evaluators: {{contains: fine}}}}\n"
        for n in range(count)
    )
    Path("cases", name, "cases.yaml").write_text("".join(lines))


def measure(api):
    api.post("/api/agents", {"name": "bench"})
    Path("evalkit.yaml").write_text("cases: cases\n")
    write_cases("many", CASES)
    write_cases("one", 1)
    tracer = tracing.register(agent="bench").get_tracer("agent")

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

    def run(dataset, **options):
        with contextlib.redirect_stderr(io.StringIO()):
            result = run_experiment(dataset, "bench", task, **options)
        assert result.outcomes["passed"] == result.scorecard["planned_runs"], result
        return result.experiment_id

    def script():
        subprocess.run([sys.executable, "-c", ONE_CASE], check=True, capture_output=True)

    print(f"{CASES:,} cases: {CASES / median_seconds(lambda: run('many')):,.0f} cases/s")
    spans = api.get("/api/agents/bench/usage")["totals"]["spans"]
    assert spans == 2 * CASES * ROUNDS, spans
    print(f"One case: {median_seconds(lambda: run('one'), 5):.3f} s")
    print(f"One case, as a script with its start and imports: {median_seconds(script, 5):.2f} s")
    route = f"/api/experiments/{run('many', repetitions=5, concurrency=100)}"
    for part in ("scorecard", "runs"):
        seconds = median_seconds(lambda part=part: api.get(f"{route}/{part}"), 5)
        print(f"GET {part} of {5 * CASES:,} runs: {seconds * 1000:.0f} ms")


@contextlib.contextmanager
def logged_in(description):
    """A new server's client, in a new folder. The SDK and the CLI are logged in to it too."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--postgresql", action="store_true")
    with contextlib.ExitStack() as stack:
        database_url = None
        if parser.parse_args().postgresql:
            database_url = stack.enter_context(postgresql.running_cluster()).new_database()
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        api = stack.enter_context(stack.enter_context(Server(folder, database_url)).login())
        os.environ |= {"EVALKIT_SERVER_URL": api.url, "EVALKIT_TOKEN": api.login.token}
        stack.enter_context(contextlib.chdir(folder))
        yield api


def main():
    with logged_in(__doc__) as api:
        measure(api)


if __name__ == "__main__":
    main()
