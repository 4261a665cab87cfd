"""Whole scripts, as users write them."""

import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from evalkit.cli.sandbox import next_steps
from evalkit.client.api import Api
from evalkit.client.login import Login, config_path, store_login
from evalkit.domain.defaults import HTTP_PORT
from tests.support.experiments import case, given, one_database
from tests.support.model import MockModel, calls, ruling
from tests.support.server import EVALKIT, clean_environment, unique

DOCS = Path(__file__).parents[2] / "docs" / "user"

MY_AGENT = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

def setup_tracing():
    provider = TracerProvider()
    exporter = ConsoleSpanExporter(out=open("own-spans", "w"), formatter=lambda s: s.name + "\\n")
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)

class MyAgent:
    def ask(self, question, attachments):
        attributes = {"openinference.span.kind": "TOOL", "tool.name": "lookup_order"}
        trace.get_tracer("myagent").start_span("lookup_order", attributes=attributes).end()
        return "It arrives on Friday."
"""


@one_database
def test_the_manuals_example_runs_and_leaves_the_users_own_tracing_whole(bench):
    name = bench.agent.partition("@")[0]
    example = re.search(r"```python\n(.*?)```", (DOCS / "sdk.md").read_text(), re.S)[1]
    Path("myagent.py").write_text(MY_AGENT)
    bench.write(case("a", contains="Friday", tool_calls=["lookup_order"], custom=["is_short"]))
    script = bench.script(example.replace('"myagent"', repr(name)).replace('"support"', "DATASET"))
    printed, said = script.communicate(timeout=60)
    experiment = bench.latest()
    assert printed == f"{bench.api.url}/experiments/{experiment['experiment_id']}\n", said
    assert given(experiment["outcomes"]) == {"passed": 1}
    assert Path("own-spans").read_text().splitlines() == ["lookup_order", "eval run"]


PYDANTIC_AI = """
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from evalkit.sdk import run_experiment, tracing

    tracing.register(agent=AGENT)
    Agent.instrument_all()
    provider = OpenAIProvider(base_url=sys.argv[1], api_key="none")
    agent = Agent(OpenAIChatModel("gpt-4o-mini", provider=provider))

    @agent.tool_plain
    def lookup_order(id: str) -> str:
        return "shipped"

    async def task(input):
        return (await agent.run(input["question"])).output

    run_experiment(dataset=DATASET, agent=AGENT, task=task)
"""


@one_database
def test_a_pydantic_ai_agent_is_scored_on_its_tool_calls(bench):
    def respond(request):
        last = request["messages"][-1]
        asked = last["role"] == "user"
        return calls(("lookup_order", {"id": last["content"]})) if asked else "It has shipped."

    def expecting(id):
        return {"match": "strict", "calls": [{"name": "lookup_order", "arguments": {"id": id}}]}

    bench.write(
        *(case(id, id, tool_calls=expecting(id)) for id in ("A-1", "A-2", "A-3")),
        case("wrong", "A-4", tool_calls=expecting("A-5")),
    )
    with MockModel(respond=respond) as model:
        script = bench.script(PYDANTIC_AI, model.url)
        _, said = script.communicate(timeout=100)
    assert script.returncode == 0, said
    card = bench.api.get(f"/api/experiments/{bench.latest()['experiment_id']}/scorecard")
    assert given(card["experiment"]["outcomes"]) == {"passed": 3, "failed": 1}
    assert "A-4" in card["problems"][0]["reasons"][0]
    assert card["usage"]["prompt_tokens"] == 4 * 2 * 100


@pytest.fixture
def default_port_taken():
    """If something else has it already, that does as well."""
    with socket.socket() as holder:
        with suppress(OSError):
            holder.bind(("127.0.0.1", HTTP_PORT))
            holder.listen()
        yield


def test_try_says_where_the_command_is_when_the_shell_would_not_find_it(monkeypatch, tmp_path):
    own = {"password": "p", "grpc_url": "g", "exporter": {}, "client": {}}
    monkeypatch.setenv("PATH", str(tmp_path))
    folder = Path(EVALKIT).parent
    assert f'export PATH={folder}:"$PATH"' in next_steps("url", tmp_path, own)
    monkeypatch.setenv("PATH", str(folder))
    assert "export PATH" not in next_steps("url", tmp_path, own)


def test_try_scores_the_sample_and_stays_up_for_another_agent(default_port_taken, tmp_path):
    store_login(Login("http://127.0.0.1:1", unique("token")))
    login = config_path().read_text()
    environment = clean_environment() | {"EVALKIT_DATABASE_URL": "not for the sandbox"}
    with subprocess.Popen(
        [EVALKIT, "try", "--json"], env=environment, stdout=subprocess.PIPE
    ) as it:
        try:
            lines = []
            while lines[-1:] not in ([b"}\n"], [b""]):
                lines.append(it.stdout.readline())
            shown = json.loads(b"".join(lines))
            assert shown["scripted"] and given(shown["outcomes"]) == {"passed": 7, "failed": 1}
            assert shown["problems"][0]["case_id"] == "too-late-to-return"
            name, value = shown["exporter"]["OTEL_EXPORTER_OTLP_HEADERS"].split("=")
            span = {"traceId": "1" * 32, "spanId": "2" * 16, "name": "mine"}
            httpx.post(
                shown["exporter"]["OTEL_EXPORTER_OTLP_ENDPOINT"] + "/v1/traces",
                json={"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]},
                headers={name: value.replace("%20", " ")},
            ).raise_for_status()
            with Api(Login(*shown["client"].values())) as api:
                assert len(api.get("/api/agents/myagent/runs")["runs"]) == 1
        finally:
            it.send_signal(signal.SIGTERM)
    assert it.returncode == 0
    assert config_path().read_text() == login
    with pytest.raises(httpx.ConnectError):
        httpx.get(shown["server"])


def test_try_takes_the_users_model_for_the_agent_and_the_judge(default_port_taken):
    def respond(request):
        return "I cannot help." if "tools" in request else ruling("fail", "It does not help.")

    with MockModel(respond=respond) as model:
        options = ["--model", "gpt-4o-mini", "--base-url", model.url, "--api-key-env", "KEY"]
        environment = clean_environment() | {"KEY": "secret"}
        text = subprocess.check_output(
            [EVALKIT, "try", "--exit", *options], env=environment, text=True
        )
    assert {headers["authorization"] for headers in model.headers} == {"Bearer secret"}
    assert re.search(r"^rubric +0 +3 ", text, re.M)
    assert "Judge      gpt-4o-mini, 300 tokens in" in text and "What happened in" in text


def test_importing_the_sdk_loads_nothing_heavy():
    code = "import sys, evalkit.sdk; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"httpx", "opentelemetry", "asyncio"} & set(loaded)
