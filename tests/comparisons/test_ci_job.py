"""The job in docs/user/ci.md, with a test harness in place of the user's agent."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.experiments import Bench, one_database
from tests.support.harness import FakeHarness, case
from tests.support.server import unique

PAGE = (Path(__file__).parents[2] / "docs/user/ci.md").read_text()


@one_database
@pytest.mark.skipif(not shutil.which("jq"), reason="the job uses jq")
def test_the_documented_job_passes_on_main_and_fails_a_regression(api):
    workflow = yaml.safe_load(
        re.findall(r"```yaml\n(.*?)```", PAGE.replace("{{origin}}", "x"), re.S)[-1]
    )
    steps = {step.get("name"): step.get("run") for step in workflow["jobs"]["evals"]["steps"]}
    bench = Bench(api, unique("agent"))
    bench.write(*(case(f"c{n}") for n in range(6)))
    with Path("evalkit.yaml").open("a") as file:
        file.write("gate: {max_latency: 60}\n")
    Path("fixtures").mkdir()
    who = "-c user.name=developer -c user.email=developer@example.com"
    subprocess.run(
        f"git init -qb main && git {who} commit -qm a --allow-empty", shell=True, check=True
    )

    def job(names, baseline):
        script = "\n".join(steps[name] for name in names)
        script = script.replace("myagent", bench.agent).replace("support", bench.dataset)
        programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        given = {"PATH": programs, "BASELINE": baseline, "GITHUB_STEP_SUMMARY": "summary.md"}
        return subprocess.run(["bash", "-ec", script], env=os.environ | given).returncode

    with FakeHarness() as harness:
        api.post("/api/agents", {"name": bench.agent, "harness_url": harness.url})
        assert job(["Lint", "Sync", "Run", "Gate"], "") == 0
        harness.status = lambda run: {"run_id": run.id, "status": "completed", "answer": "No."}
        assert job(["Run", "Gate"], "branch:main") == 1
    assert "**Worse: -100.0 points" in Path("summary.md").read_text()
    assert "<failure" in Path("gate.xml").read_text()
