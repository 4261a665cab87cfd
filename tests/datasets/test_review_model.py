"""Random syncs, decisions and links, against a small model of the rules."""

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from evalkit.domain.errors import Conflict
from tests.support.datasets import listed

IDS, TEXTS = st.sampled_from("ab"), st.sampled_from("xyz")
DECISIONS = {
    "request": "review_requested",
    "approve": "approved",
    "request-changes": "changes_requested",
}


class Review(RuleBasedStateMachine):
    def __init__(self, team):
        super().__init__()
        self.team, self.dev, self.prod = team, team.workspace(), team.workspace("prod")
        self.cases, self.overlay, self.decided, self.seen = {}, {}, {}, {}
        self.promoted, self.promoted_overlay = {}, {}
        team.admin.post("/api/datasets", {"dataset": f"d@{self.prod}"})
        self.link(True)
        self.sync({"a": "x", "b": "x"})
        self.look()

    def state(self, id):
        return self.decided.get((id, self.cases[id]), "unreviewed")

    def publish(self, **dataset):
        body = {"workspace": self.dev, "allow_empty": True, "datasets": [dataset | {"prune": True}]}
        self.team.writer.post("/api/sync", body)

    @rule(cases=st.dictionaries(IDS, TEXTS, min_size=1))
    def sync(self, cases):
        self.publish(name="d", cases=[{"id": id, "input": text} for id, text in cases.items()])
        for id in cases.keys() & self.cases.keys():
            if self.state(id) in ("review_requested", "changes_requested"):
                self.decided.setdefault((id, cases[id]), "review_requested")
        self.cases = cases

    @rule(entries=st.dictionaries(IDS, TEXTS))
    def sync_overlay(self, entries):
        self.overlay = {id: text for id, text in entries.items() if id in self.cases}
        cases = [{"id": id, "evaluators": {"regex": text}} for id, text in self.overlay.items()]
        self.publish(name="o", extends="d", cases=cases)

    @rule(linked=st.booleans())
    def link(self, linked):
        target = {"target": self.prod if linked else ""}
        self.team.admin.put(f"/api/workspaces/{self.dev}/promote-to", target)
        self.linked = linked

    def look(self):
        for id, case in listed(self.team.reviewer, f"d@{self.dev}").items():
            self.seen[id] = case["review_hash"], (self.cases[id], self.overlay.get(id))

    @rule(id=IDS, action=st.sampled_from(sorted(DECISIONS)), look_first=st.booleans())
    def decide(self, id, action, look_first):
        if id not in self.cases:
            return
        if look_first:
            self.look()
        route = f"/api/datasets/d@{self.dev}/review/{action}"
        review_hash, content = self.seen[id]
        body = {"cases": [{"id": id, "review_hash": review_hash}]}
        if content != (self.cases[id], self.overlay.get(id)):
            with pytest.raises(Conflict):
                self.team.reviewer.post(route, body)
            return
        self.team.reviewer.post(route, body)
        self.decided[id, self.cases[id]] = DECISIONS[action]
        if action == "approve" and self.linked:
            self.promoted[id], self.promoted_overlay[id] = content

    @rule(id=IDS)
    def approve(self, id):
        self.decide(id, "approve", look_first=True)

    @rule(id=IDS, text=TEXTS, action=st.sampled_from(sorted(DECISIONS)))
    def edit_decide_and_revert(self, id, text, action):
        before = self.cases
        self.sync(before | {id: text})
        self.decide(id, action, look_first=True)
        self.sync(before)

    @invariant()
    def the_server_agrees(self):
        api = self.team.admin
        source = listed(api, f"d@{self.dev}", content=True)
        assert {id: (c["content"]["input"], c["state"]) for id, c in source.items()} == {
            id: (text, self.state(id)) for id, text in self.cases.items()
        }
        for id, case in source.items():
            same = self.promoted.get(id) == self.cases[id]
            twin = "same" if same else "ahead" if id in self.promoted else "not_in_target"
            assert (case["twin"] and case["twin"]["status"]) == (twin if self.linked else None)
        names = [d["name"] for d in api.get("/api/datasets", workspace=self.prod)["datasets"]]
        target = listed(api, f"{names[-1]}@{self.prod}", content=True)
        assert {
            id: (c["content"]["input"], c["content"]["evaluators"].get("regex"), c["state"])
            for id, c in target.items()
        } == {
            id: (text, self.promoted_overlay[id], "approved") for id, text in self.promoted.items()
        }


def test_review_and_promotion_follow_the_model(team):
    # Shrinking a failure against a real server would take minutes.
    few = settings(settings(), max_examples=6, stateful_step_count=25, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Review(team), settings=few)
