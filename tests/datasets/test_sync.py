import pytest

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
