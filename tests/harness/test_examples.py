"""The harnesses in examples/, as their README has users run them."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import jsonschema
import pytest

from evalkit.runs import settling
from tests.support.experiments import given, one_database
from tests.support.harness import KEY, HarnessBench
from tests.support.server import eventually

EXAMPLES = Path(__file__).parents[2] / "examples" / "harness"
COMMANDS = {
    "python": [sys.executable, EXAMPLES / "harness.py", "--port"],
    "node": ["node", EXAMPLES / "harness.mjs", "--port"],
}
pytestmark = one_database


@contextmanager
def running(*command, **environment):
    environment |= os.environ | {"HARNESS_API_KEY": KEY}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


@pytest.fixture(scope="module", params=list(COMMANDS))
def example(request):
    if not shutil.which(COMMANDS[request.param][0]):
        pytest.skip("Node is not installed")
    with running(*COMMANDS[request.param], "0") as url:
        yield url


def check_and_run(bench):
    shutil.copytree(EXAMPLES / "cases" / "notes", bench.folder, dirs_exist_ok=True)
    shutil.copytree(EXAMPLES / "fixtures", "fixtures")
    rows = bench.cli.json("harness", "check", bench.agent)["rows"]
    card = bench.run()
    assert given(card.outcomes) == {"passed": 2}
    assert [row["skipped"] for row in card.evaluators] == [0, 0, 0, 0]
    listed = bench.api.get(f"/api/agents/{bench.agent}/runs", source="eval")["runs"]
    assert {run["case_id"] for run in listed} == {"ship-date", "no-files"}
    return {row["check"]: row["result"] for row in rows if row["result"] != "pass"}, len(rows)


def test_an_example_passes_the_check_and_its_dataset(api, cli, example, workspace):
    others, count = check_and_run(HarnessBench(api, cli, example, workspace))
    assert (others, count) == ({"thinking": "not declared"}, 12)


def test_the_python_example_can_export_spans_in_place_of_trajectories(
    api, cli, workspace, monkeypatch
):
    # Only for the local run: the server, in its own process, keeps the real wait.
    monkeypatch.setattr(settling, "EXPORT_DELAY", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    bench = HarnessBench(api, cli, f"http://127.0.0.1:{port}", workspace, trajectory_source="otel")
    token = api.post(f"/api/agents/{bench.agent}/tokens")["token"]
    exporter = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": api.url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer%20{token}",
        "OTEL_BSP_SCHEDULE_DELAY": "100",
    }
    with running(*COMMANDS["python"], str(port), "--otel", **exporter):
        others, count = check_and_run(bench)
        assert api.get(f"/api/agents/{bench.agent}/runs", source="app")["runs"] == []
    assert (others, count) == ({"trajectory": "from traces", "thinking": "not declared"}, 13)


def test_an_examples_replies_fit_the_exported_contract(cli, example):
    written = cli.json("contracts", "export", "--target", "out")["files"]
    assert {"out/harness-api-v1.json", "out/atif-accepted.json"} <= set(written)
    contract = json.loads(Path("out/harness-api-v1.json").read_text())

    def validate(document, declared):
        schema = declared["content"]["application/json"]["schema"]
        jsonschema.validate(document, schema | {"components": contract["components"]})
        return document

    def call(verb, route, id="", **options):
        reply = http.request(verb, route.format(id=id), **options).raise_for_status()
        return validate(reply.json(), contract["paths"][route][verb]["responses"]["200"])

    metadata = {"experiment_id": None, "case_id": "a", "repetition": 1}
    request = {"input": {"question": "Hi"}, "files": [], "metadata": metadata}
    validate(request, contract["paths"]["/runs"]["post"]["requestBody"])
    with httpx.Client(base_url=example, headers={"x-api-key": KEY}) as http:
        call("get", "/capabilities")
        id = call("post", "/runs", json=request)["run_id"]
        eventually(lambda: call("get", "/runs/{id}", id)["status"] == "completed")
        assert call("get", "/runs/{id}/trajectory", id)["steps"]
        assert call("get", "/runs/{id}/files", id)["files"]
        assert call("get", "/runs")["runs"][0]["run_id"] == id
        assert http.get("/capabilities", headers={"x-api-key": "wrong"}).status_code == 401
