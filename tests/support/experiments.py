"""A project on disk, an agent that traces as instrumented ones do, and experiments on both."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from opentelemetry.sdk.trace import TracerProvider

from evalkit.client.experiments import read_runs
from evalkit.sdk import run_experiment, tracing
from tests.support.server import unique


def case(id, question="Where is it?", **evaluators):
    return {"id": id, "input": {"question": question}, "evaluators": evaluators}


def model_call(tracer, answer="Done.", **attributes):
    attributes |= {
        "openinference.span.kind": "LLM",
        "llm.model_name": "gpt-4o-mini",
        "llm.provider": "openai",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "Where is it?",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": answer,
        "llm.token_count.prompt": 1_000_000,
        "llm.token_count.completion": 0,
    }
    tracer.start_span("chat", attributes=attributes).end()
    return answer


def tool_span(tracer, name, context=None, **arguments):
    attributes = {"openinference.span.kind": "TOOL", "tool.name": name}
    attributes |= {"input.value": json.dumps(arguments), "output.value": "ok"}
    return tracer.start_span(name, context, attributes=attributes)


def tool_call(tracer, name, context=None, **arguments):
    tool_span(tracer, name, context, **arguments).end()


class Bench:
    """Its provider is its own, since a process can set the global one only once."""

    def __init__(self, api, agent):
        self.api, self.agent, self.dataset = api, agent, unique("cases")
        self.folder = Path("cases", self.dataset)
        self.folder.mkdir(parents=True)
        Path("evalkit.yaml").write_text("cases: cases\nfixtures: fixtures\n")

    def tracer(self, **options):
        provider = TracerProvider(shutdown_on_exit=False, **options)
        return tracing.register(self.agent, tracer_provider=provider).get_tracer("agent")

    def write(self, *cases, file="cases.yaml"):
        (self.folder / file).parent.mkdir(exist_ok=True)
        (self.folder / file).write_text(json.dumps(cases))

    def run(self, task, **options):
        return run_experiment(dataset=self.dataset, agent=self.agent, task=task, **options)

    def results(self, experiment_id):
        return self.api.get(f"/api/experiments/{experiment_id}/runs")["runs"]

    def runs(self, result):
        """By case id, the last repetition's whole run."""
        id = result.experiment_id
        return {run["case_id"]: run for run in read_runs(self.api, id, self.results(id))}

    def latest(self):
        listed = self.api.get("/api/experiments", agent=self.agent)["experiments"]
        return listed[0] if listed else None

    def script(self, text, *arguments):
        """Start a script that has AGENT and DATASET, and can import the tests' helpers."""
        root = str(Path(__file__).parents[2])
        head = f"import sys; sys.path.append({root!r})\n"
        head += f"AGENT, DATASET = {self.agent!r}, {self.dataset!r}\n"
        file = Path(f"{unique('script')}.py")
        file.write_text(head + textwrap.dedent(text))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([sys.executable, file, *arguments], text=True, **pipes)


def given(outcomes):
    return {name: count for name, count in outcomes.items() if count}


one_database = pytest.mark.parametrize("new_database", ["sqlite"], indirect=True)
"""For slow tests of the client, to which the database makes no difference."""
