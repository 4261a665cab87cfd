import hashlib

import pytest

from evalkit.client.api import Api
from evalkit.client.login import Login
from evalkit.domain.errors import NotFound, Unauthenticated
from tests.support.datasets import write, write_cases
from tests.support.experiments import Bench, case
from tests.support.server import unique


@pytest.fixture
def ci(cli, dev):
    return cli.json("service-tokens", "create", unique("ci"), "--workspace", dev)


def test_ci_lints_and_syncs_under_the_name_of_the_author(cli, ci, dev):
    write("evalkit.yaml", "cases: cases\n")
    write_cases("cases/support/cases.yaml", late="When?")
    cli.text("lint", token=ci["token"])
    cli.text("sync", "--workspace", dev, "--actor", "merge-author", token=ci["token"])
    assert "merge-author" in cli.text("datasets", "versions", f"support@{dev}")
    [event] = cli.json("audit", "--username", ci["name"])["events"]
    assert (event["action"], event["details"]["actor"]) == ("sync_datasets", "merge-author")
    assert "Expires  never" in cli.text("whoami", token=ci["token"])


def test_ci_runs_an_experiment_without_changing_the_shared_cases(api, ci, dev, monkeypatch):
    agent = api.post("/api/agents", {"name": "support", "workspace": dev})["ref"]
    monkeypatch.setenv("EVALKIT_TOKEN", ci["token"])
    bench = Bench(api, agent)
    bench.write(case("late", contains=["soon"]))
    bench.run(lambda case: "soon")
    assert (bench.latest()["username"], bench.latest()["outcomes"]["passed"]) == (ci["name"], 1)
    assert api.get("/api/datasets", workspace=dev)["datasets"] == []


def test_no_list_shows_a_service_token_another_workspace(api, team, ci, dev):
    other, content = team.workspace(), unique("fixture").encode()
    sha256 = hashlib.sha256(content).hexdigest()
    api.request("PUT", f"/api/fixtures/sha256/{sha256}", content=content)
    late = {"id": "late", "input": "When?", "fixtures": [{"key": "a.txt", "sha256": sha256}]}
    api.post("/api/sync", {"workspace": other, "datasets": [{"name": "d", "cases": [late]}]})
    api.post("/api/agents", {"name": "support", "workspace": other})
    [held] = api.get(f"/api/datasets/d@{other}/cases")["cases"]
    seen = {"cases": [{"id": "late", "review_hash": held["hash"]}]}
    api.post(f"/api/datasets/d@{other}/review/request", seen)
    with Api(Login(api.url, ci["token"])) as client:
        for route in ("/api/workspaces", "/api/datasets", "/api/agents", "/api/review/queue"):
            assert other in api.request("GET", route).text
            assert other not in client.request("GET", route).text
        with pytest.raises(NotFound):
            client.request("GET", f"/api/fixtures/sha256/{sha256}")


def test_revoking_acts_at_once_and_spares_the_replacement(cli, ci, dev):
    second = cli.json("service-tokens", "create", ci["name"], "--workspace", dev)
    cli.text("service-tokens", "revoke", ci["id"])
    assert "was revoked" in cli.error("whoami", token=ci["token"])
    assert cli.json("whoami", token=second["token"])["username"] == ci["name"]
    listed = [t for t in cli.json("service-tokens", "list")["tokens"] if t["workspace"] == dev]
    assert listed == [second | {"token": None}]


def test_a_service_token_is_no_user_and_takes_nobodys_name(cli, server, team, ci, dev):
    name = ci["name"]
    assert name not in cli.text("users", "list")
    assert "no user" in cli.error("users", "password", name, "--password-stdin", stdin="x" * 9)
    assert "no user" in cli.error("workspaces", "members", "add", dev, name, "--role", "reviewer")
    with pytest.raises(Unauthenticated):
        server.login(name, "")
    for taken, workspace in [(team.writer.username, dev), (name, team.workspace())]:
        assert "already" in cli.error("service-tokens", "create", taken, "--workspace", workspace)
    assert "shared workspace" in cli.error("service-tokens", "create", "x", "--workspace", "admin")
