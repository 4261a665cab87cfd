import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from evalkit.domain.errors import Conflict, Invalid
from tests.support.datasets import listed, write, write_cases
from tests.support.experiments import one_database
from tests.support.server import EVALKIT
from tests.support.team import PASSWORD


class Flow:
    """The dataset `finance` in a shared workspace, driven through the CLI by the team."""

    def __init__(self, cli, team, dev):
        self.cli, self.team, self.dev, self.ref = cli, team, dev, f"finance@{dev}"

    def sync(self, workspace=None, **questions):
        write_cases("finance/a.yaml", **questions)
        return self.publish("finance", workspace)

    def overlay(self, entries):
        write("bot/dataset.yaml", "extends: finance")
        write("bot/a.yaml", entries)
        self.publish("bot")

    def publish(self, folder, workspace=None):
        options = ("--workspace", workspace or self.dev, "--allow-empty")
        return self.cli.text("sync", folder, *options, token=self.team.writer.token)

    def review(self, action, *arguments, by="reviewer"):
        token = getattr(self.team, by).token
        return self.cli.text("review", action, self.ref, *arguments, token=token)

    def refusal(self, action, *arguments, by="reviewer", ref=None):
        token = getattr(self.team, by).token
        return self.cli.error("review", action, ref or self.ref, *arguments, token=token)

    def states(self):
        return {id: case["state"] for id, case in listed(self.team.stranger, self.ref).items()}

    def link(self, prod=None):
        self.prod = prod or self.team.workspace("prod")
        self.target = f"finance@{self.prod}"
        self.cli.text("workspaces", "promote-to", self.dev, self.prod)

    def create_target(self):
        self.cli.text("datasets", "create", self.target, token=self.team.writer.token)

    def twins(self, ref):
        cases = listed(self.team.stranger, ref)
        return {id: case["twin"]["label"].partition(" 20")[0] for id, case in cases.items()}


@pytest.fixture
def flow(cli, team, dev):
    return Flow(cli, team, dev)


def test_a_case_goes_from_request_through_changes_to_approval(flow, cli, team):
    flow.sync(a="one", b="two")
    flow.review("request", "a", "--note", "Please look", by="stranger")
    assert "Please look" in flow.review("queue", "--mine")
    flow.review("request-changes", "a", "--note", "Be exact")
    assert flow.review("queue") == "No case is waiting for review.\n"
    assert "back in review: a" in flow.sync(a="exact", b="edited")
    (queued,) = cli.json("review", "queue", "--workspace", flow.dev)["cases"]
    assert (queued["id"], queued["reviewer"]) == ("a", team.reviewer.username)
    flow.review("approve", "--state", "review-requested")
    assert flow.states() == {"a": "approved", "b": "unreviewed"}
    approved = cli.json("datasets", "list", flow.ref, "--state", "Approved")["cases"]
    assert [case["id"] for case in approved] == ["a"]


def test_editing_an_approved_case_resets_review_and_show_has_the_diff(flow):
    flow.sync(a="one")
    flow.review("approve", "a")
    flow.sync(a="two")
    assert flow.states() == {"a": "unreviewed"}
    assert (
        "Changes since the last approval\n  --- version 1 (approved)\n  +++ version 2\n"
        "  @@ -1,2 +1,2 @@\n   input:\n  -  question: one\n  +  question: two\n"
    ) in flow.review("show", "a")
    flow.review("request", "a")
    flow.sync(a="one")
    assert flow.states() == {"a": "approved"}


def test_a_decision_is_about_the_content_that_was_shown(flow, team):
    flow.sync(a="one", b="two")
    seen = listed(team.admin, flow.ref)["a"]["review_hash"]
    flow.review("show", "a")
    flow.overlay("{id: a, evaluators: {regex: x}}")
    stale = (
        '"a" or one of its overlays has changed since you saw it, so nothing was recorded; '
        f"look again with `evalkit review show {flow.ref} a`"
    )
    assert flow.refusal("approve", "b", "a") == stale
    assert f"Overlay bot@{flow.dev}\n  regex: x" in flow.review("show", "a")
    assert flow.refusal("approve", "a", "--hash", seen[:12]) == stale
    with pytest.raises(Invalid, match="give the review_hash"):
        team.reviewer.post(f"/api/datasets/{flow.ref}/review/approve", {"cases": [{"id": "a"}]})
    assert set(flow.states().values()) == {"unreviewed"}
    flow.review("approve", "--all")
    assert set(flow.states().values()) == {"approved"}


@one_database
def test_at_a_terminal_an_unseen_case_is_shown_before_it_is_approved(flow, team):
    def approve(meanwhile, answer):
        ours, theirs = pty.openpty()
        command = [EVALKIT, "review", "approve", flow.ref, "a"]
        env = os.environ | {"EVALKIT_TOKEN": team.reviewer.token}
        with subprocess.Popen(command, stdin=theirs, stderr=theirs, env=env) as process:
            os.close(theirs)
            shown = b""
            while b"Approve 1 case as shown?" not in shown:
                shown += os.read(ours, 4096)
            meanwhile()
            os.write(ours, answer)
        os.close(ours)
        return shown.decode(), process.returncode

    flow.sync(a="one")
    shown, code = approve(lambda: flow.sync(a="two"), b"y\n")
    assert ("question: one" in shown, code, flow.states()) == (True, 2, {"a": "unreviewed"})
    assert approve(list, b"n\n")[1] == 2
    shown, code = approve(list, b"y\n")
    assert ("question: two" in shown, code, flow.states()) == (True, 0, {"a": "approved"})


def test_what_was_shown_outlasts_a_new_login(flow, server, team):
    flow.sync(a="one")
    flow.review("show", "a")
    flow.sync(a="two")
    flow.review("show", "a", by="writer")
    again = server.login(team.reviewer.username, PASSWORD).login.token
    refused = flow.cli.error("review", "approve", flow.ref, "a", token=again)
    assert "has changed since you saw it" in refused


def test_only_shared_base_cases_are_reviewed_and_only_by_reviewers(flow, team):
    flow.sync(a="one")
    flow.overlay("{id: a, evaluators: {regex: x}}")
    assert "reviewed with its base" in flow.refusal("approve", "a", ref=f"bot@{flow.dev}")
    assert "is not a reviewer" in flow.refusal("request", "a", "--reviewer", team.writer.username)
    assert 'there is no case "b"' in flow.refusal("approve", "a", "b")
    flow.publish("finance", team.writer.username)
    assert listed(team.writer, "finance")["a"]["state"] is None
    assert "no review state" in flow.refusal("request", "a", by="writer", ref="finance")


def test_a_comment_is_resolved_by_its_author_or_a_reviewer(flow, cli, team):
    flow.sync(a="one")
    first, second = (
        cli.json("review", "comment", flow.ref, "a", text, token=team.stranger.token)["id"]
        for text in ("Why?", "And\x1b[2J how?")
    )
    assert flow.refusal("resolve", "a", first, by="writer") == (
        "only a comment's author or a reviewer may resolve it"
    )
    flow.review("resolve", "a", first, by="stranger")
    flow.review("resolve", "a", second)
    shown = flow.review("show", "a")
    assert f"resolved by {team.stranger.username}\n    Why?" in shown
    assert f"resolved by {team.reviewer.username}\n    And\\x1b[2J how?" in shown


def test_approval_needs_the_target_dataset_and_the_target_takes_nothing_else(flow, cli, team):
    flow.sync(a="one")
    flow.link()
    assert flow.refusal("approve", "a").endswith(f"`evalkit datasets create {flow.target}`")
    assert flow.states() == {"a": "unreviewed"}
    flow.create_target()
    assert flow.review("approve", "a").endswith(f"Promoted 1 case to {flow.target}.\n")
    only = f'"{flow.prod}" takes cases only by promotion from "{flow.dev}"'
    with pytest.raises(Conflict, match=only):
        team.admin.post("/api/sync", {"workspace": flow.prod})
    for action in ("request", "approve", "request-changes"):
        assert flow.refusal(action, "a", ref=flow.target).startswith(only)
    cli.text("review", "comment", flow.target, "a", "Still allowed")
    cli.text("workspaces", "promote-to", flow.dev, "--none")
    flow.sync(flow.prod, a="direct")
    assert listed(team.admin, flow.target)["a"]["twin"] is None


def test_the_twin_field_tells_each_side_how_the_other_stands(flow, team):
    prod = team.workspace("prod")
    flow.sync(prod, old="from before the link")
    flow.link(prod)
    flow.sync(same="one", edited="two", removed="three")
    flow.review("approve", "--all")
    flow.sync(same="one", edited="again", fresh="four")
    flow.review("request-changes", "edited")
    assert flow.twins(flow.ref) == {
        "same": f"{prod}: same version · approved",
        "edited": f"ahead of {prod}",
        "fresh": f"not in {prod}",
    }
    assert flow.twins(flow.target) == {
        "same": f"{flow.dev}: same version · approved",
        "edited": f"newer in {flow.dev}",
        "removed": f"removed in {flow.dev}",
        "old": f"not in {flow.dev}",
    }
    states = {id: case["state"] for id, case in listed(team.admin, flow.target).items()}
    assert states == dict.fromkeys(("same", "edited", "removed"), "approved") | {
        "old": "unreviewed"
    }


def test_approving_again_refreshes_only_the_overlays(flow, team):
    flow.sync(a="one", b="two")
    flow.link()
    flow.create_target()
    flow.review("approve", "--all")
    before = team.admin.get(f"/api/datasets/{flow.target}/cases/a")
    flow.overlay("[{id: a, evaluators: {regex: x}}, {id: b, evaluators: {regex: y}}]")
    assert listed(team.admin, flow.ref)["a"]["twin"]["overlays_differ"]
    flow.review("approve", "a")
    promoted = listed(team.admin, f"bot@{flow.prod}", content=True)
    assert [case["content"]["evaluators"] for case in promoted.values()] == [{"regex": "x"}, {}]
    after = team.admin.get(f"/api/datasets/{flow.target}/cases/a")
    assert [after[k] for k in ("dataset", "versions", "events")] == [
        before[k] for k in ("dataset", "versions", "events")
    ]


def test_links_are_one_to_one_with_no_chains(cli, team, dev):
    prod, third = team.workspace("prod"), team.workspace()
    for _ in range(2):
        assert cli.text("workspaces", "promote-to", dev, prod) == f"{dev} promotes to {prod}.\n"
    for source, target in (dev, third), (third, prod), (prod, third), (third, dev), (prod, dev):
        assert "only one link" in cli.error("workspaces", "promote-to", source, target)
    assert "to itself" in cli.error("workspaces", "promote-to", third, third)
    assert "personal workspace" in cli.error("workspaces", "promote-to", third, "admin")
    assert f"promoted from {dev}" in cli.text("workspaces", "list")


def test_an_approval_that_races_a_sync_promotes_only_what_it_saw(flow, team):
    flow.sync(a="one", b="one")
    flow.link()
    flow.create_target()

    def keep_syncing():
        for n in range(25):
            cases = [{"id": id, "input": {"question": n}} for id in "ab"]
            body = {"workspace": flow.dev, "datasets": [{"name": "finance", "cases": cases}]}
            team.writer.post("/api/sync", body)

    def approve_what_is_listed():
        seen = listed(team.reviewer, flow.ref)
        cases = [{"id": id, "review_hash": case["review_hash"]} for id, case in seen.items()]
        with suppress(Conflict):
            team.reviewer.post(f"/api/datasets/{flow.ref}/review/approve", {"cases": cases})
            approved.add(seen["a"]["hash"])
            promoted = listed(team.reviewer, flow.target)
            assert [case["hash"] for case in promoted.values()] == [seen["a"]["hash"]] * 2

    approved = set()
    with ThreadPoolExecutor(1) as pool:
        syncing = pool.submit(keep_syncing)
        while not syncing.done():
            approve_what_is_listed()
        syncing.result()
    approve_what_is_listed()
    for ref in (flow.ref, flow.target):
        events = team.admin.get(f"/api/datasets/{ref}/cases/a")["events"]
        assert {event["hash"] for event in events} == approved
