import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from evalkit.client.project import Project
from evalkit.client.sync import sync_for_run
from evalkit.domain.errors import Invalid
from tests.support.datasets import listed, write, write_cases
from tests.support.server import unique


@pytest.fixture
def name():
    return unique("finance")


def test_sync_reports_what_it_added_changed_and_pruned(cli, api, name):
    write_cases(f"{name}/a.yaml", kept="one", edited="two", dropped="three")
    cli.text("sync", name)
    write_cases(f"{name}/a.yaml", kept="one", edited="2", fresh="four")
    assert cli.text("sync", name) == (
        f"{name}@admin version 2: 1 added, 1 changed, 1 pruned, 1 unchanged\n"
        "  added: fresh\n  changed: edited\n  pruned: dropped\n"
    )
    cases = listed(api, name, content=True)
    assert {id: case["version"] for id, case in cases.items()} == {
        "edited": 2,
        "fresh": 1,
        "kept": 1,
    }
    assert cases["edited"]["content"]["input"] == {"question": 2}
    assert cli.json("sync", name)["datasets"][0]["version"] == 2


def test_an_overlay_lists_its_base_with_its_own_evaluators(cli, api, name):
    write(
        f"{name}/a.yaml",
        """
        - {id: a, input: x, evaluators: {contains: [40, 007, 1.10, True], regex: y}}
        - {id: b, input: y}
        """,
    )
    write(f"{name}-bot/dataset.yaml", f"extends: {name}")
    write(f"{name}-bot/a.yaml", "{id: a, evaluators: {regex: null, forbidden_tools: [rm]}}")
    cli.text("sync", f"{name}-bot", name)
    base, overlaid = listed(api, name), listed(api, f"{name}-bot", content=True)
    assert overlaid["a"]["content"]["evaluators"] == {
        "contains": [40, "007", "1.10", "True"],
        "forbidden_tools": ["rm"],
    }
    assert overlaid["a"]["version_id"] == base["a"]["version_id"]
    assert overlaid["a"]["hash"] != base["a"]["hash"]
    assert (overlaid["b"]["hash"], overlaid["b"]["overlay_version_id"]) == (base["b"]["hash"], None)


def test_an_overlay_cannot_use_an_expected_that_the_stored_base_lacks(cli, name):
    write(f"{name}/a.yaml", "{id: a, input: x}")
    cli.text("sync", name)
    write(f"{name}-bot/dataset.yaml", f"extends: {name}")
    write(f"{name}-bot/a.yaml", "{id: a, evaluators: {equals: true}}")
    fault = 'evaluators.equals: equals needs the case to have an "expected"'
    assert f"{name}-bot/a.yaml:1: {fault}" in cli.run("lint", f"{name}-bot").stdout
    assert fault in cli.error("sync", f"{name}-bot")
    write(f"{name}/a.yaml", "{id: a, input: x, expected: y}")
    cli.text("sync", f"{name}-bot", name)


def test_only_content_changes_the_hash(cli, api, name):
    write(f"{name}/a.yaml", "{id: a, input: {x: 1, y: 2}}")
    cli.text("sync", name)
    before = listed(api, name)["a"]
    Path(f"{name}/a.yaml").unlink()
    write(f"{name}/tax/b.yml", "- input:\n    y: 2  # moved\n    x: 1\n  id: a\n  timeout: 5\n")
    cli.text("sync", name)
    after = listed(api, name)["a"]
    assert (after["hash"], after["tags"], after["timeout"]) == (before["hash"], ["tax"], 5)
    write(f"{name}/dataset.yaml", "defaults: {evaluators: {regex: x}}")
    cli.text("sync", name)
    assert listed(api, name)["a"]["hash"] != before["hash"]


def test_a_pruned_case_keeps_its_history_and_the_changelog_names_the_actor(cli, api, team, dev):
    write_cases("finance/a.yaml", a="one", b="two")
    cli.text("sync", "finance", "--workspace", dev, "--actor", "merge author")
    write_cases("finance/a.yaml", b="two")
    as_writer = {"token": team.writer.token}
    assert cli.error("sync", "finance", "--workspace", dev, "--actor", "x", **as_writer) == (
        "only an admin or a service token may name another author; leave out --actor"
    )
    cli.text("sync", "finance", "--workspace", dev, **as_writer)
    assert cli.json("review", "show", f"finance@{dev}", "a")["case"] is None
    write_cases("finance/a.yaml", a="three", b="two")
    cli.text("sync", "finance", "--workspace", dev)
    page = cli.json("review", "show", f"finance@{dev}", "a")
    assert [
        (c["action"], c["version"], c["dataset_version"]["actor"]) for c in page["changelog"]
    ] == [
        ("added", 1, "merge author"),
        ("pruned", 1, team.writer.username),
        ("added", 2, "admin"),
    ]
    assert [v["content"]["input"]["question"] for v in page["versions"]] == ["one", "three"]
    assert "merge author (via admin)" in cli.text("datasets", "versions", f"finance@{dev}")


def test_a_dry_run_a_part_and_an_empty_folder_prune_nothing(cli, api, name):
    write("evalkit.yaml", "cases: cases")
    write_cases(f"cases/{name}/tax/a.yaml", a="one")
    other = write_cases(f"cases/{name}/b.yaml", b="two")
    cli.text("sync")
    other.unlink()
    assert cli.json("sync", name, "--dry-run")["datasets"][0]["pruned"] == ["b"]
    for part in (f"{name}/tax", f"cases/{name}/tax/a.yaml"):
        assert cli.json("sync", part)["datasets"][0]["unchanged"] == 1
    write(f"cases/{name}/tax/a.yaml", "")
    assert cli.error("sync") == (
        f'this would remove all 2 cases of "{name}@admin"; '
        "if you mean that, run `evalkit sync` with --allow-empty"
    )
    assert list(listed(api, name)) == ["a", "b"]
    cli.text("sync", "--allow-empty")
    assert listed(api, name) == {}


def test_a_run_syncs_a_bare_name_whole_and_a_shared_one_not_at_all(cli, api, name):
    write("evalkit.yaml", "cases: cases")
    write_cases(f"cases/{name}/tax/a.yaml", a="one")
    write_cases(f"cases/{name}/b.yaml", b="two")
    write(f"cases/{name}-bot/dataset.yaml", f"extends: {name}")
    assert sync_for_run(api, Project.find(), f"{name}@admin", print) == []
    sync_for_run(api, Project.find(), f"{name}-bot/tax", print)
    assert list(listed(api, name)) == ["a", "b"]
    assert [c["id"] for c in cli.json("datasets", "list", f"{name}-bot/tax")["cases"]] == ["a"]
    assert [c["id"] for c in cli.json("datasets", "list", name, "--tag", "tax")["cases"]] == ["a"]
    assert cli.error("datasets", "list", f"{name}/taxx").endswith('did you mean "tax"?')


def test_one_refused_dataset_stops_the_whole_sync_and_server_lint_finds_it(cli, api, name):
    write(f"{name}/a.yaml", "{id: a, input: Q, evaluators: {custom: [citations]}}")
    write("bot/dataset.yaml", "description: For one agent\nextends: nowhere")
    message = 'bot/dataset.yaml:2: no dataset "nowhere@admin"; sync it first'
    assert cli.error("sync", name, "bot") == message
    assert "there is no dataset" in cli.error("datasets", "list", name)
    assert cli.run("lint", name, "bot", "--offline").exit_code == 0
    result = cli.run("lint", name, "bot")
    assert (result.exit_code, result.stdout.splitlines()[0]) == (1, message)
    assert 'a.yaml:1: warning: "admin" has no remote evaluator "citations"' in result.stdout


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"id": "a", "imput": "Q"}, "unknown field `imput`"),
        ({"id": "a\0", "input": "Q"}, "an id must be one line"),
        ({"id": "a", "input": "Q", "evaluators": {"regex": "("}}, "not a regular expression"),
        ({"id": "a", "input": json.loads("[" * 99 + "]" * 99)}, "more than 64 levels"),
        ({"id": "a", "input": 1, "fixtures": [{"key": "../x", "sha256": "0"}]}, "flat filename"),
    ],
)
def test_the_server_checks_cases_from_any_client(api, name, case, message):
    with pytest.raises(Invalid, match=message):
        api.post("/api/sync", {"datasets": [{"name": name, "cases": [case]}]})


def test_any_id_and_text_come_back_exactly_and_cannot_drive_a_terminal(cli, api, name):
    case = {"id": "a/../b ?#%", "input": {"text": "\0\x1b[2J", "n": 2**70, "x": 3.0}}
    api.post("/api/sync", {"datasets": [{"name": name, "cases": [case]}]})
    shown = cli.json("review", "show", name, case["id"])["case"]["content"]["input"]
    assert json.dumps(shown) == json.dumps(case["input"])
    assert "\x1b" not in cli.text("review", "show", name, case["id"])


def test_syncs_at_once_never_leave_a_mixed_dataset(api, name):
    def sync_then_read(side):
        cases = [{"id": f"case-{n + side}", "input": side} for n in range(40)]
        api.post("/api/sync", {"datasets": [{"name": name, "cases": cases, "prune": True}]})
        inputs = [case["content"]["input"] for case in listed(api, name, content=True).values()]
        return len(inputs), len(set(inputs))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(sync_then_read, range(16))) == {(40, 1)}
    versions = api.get(f"/api/datasets/{name}/versions")["versions"]
    assert [v["version"] for v in versions] == list(range(16, 0, -1))
    assert sum(v["added"] - v["pruned"] for v in versions) == 40
