"""Writing rules."""

from pathlib import Path

import pytest

from tests.support.experiments import one_database
from tests.support.online import chat

RUBRIC = ("--evaluators", "rubric: It is polite")


def test_a_rule_is_set_changed_listed_and_deleted(cli, watched):
    agent = watched.agent
    Path("rule.yaml").write_text(
        "\ufeffevaluators:\r\n  not_contains: [sorry]\r\n  loops: true\r\n"
    )
    rule = cli.json("rules", "set", agent, "health", "--evaluators", "rule.yaml")
    assert (rule["sample"], rule["daily_cap_usd"], rule["settle_seconds"]) == (1, 1, 30)
    assert rule["evaluators"] == {"not_contains": ["sorry"], "loops": True}
    cli.json("rules", "set", agent, "health", "--settle", 0)
    watched.send(chat("rude", "I am sorry."))
    watched.catch_up("health")
    assert cli.json("rules", "set", agent, "health", "--sample", "2.5%")["sample"] == 0.025
    assert cli.text("rules", "list", agent).splitlines() == [
        "RULE    EVALUATORS           SAMPLE  PASSED  NO VERDICT  JUDGE TODAY",
        "health  not_contains, loops  2.5%    1 of 2  0           $0.00 of $1",
    ]
    assert 'did you mean "health"?' in cli.error("rules", "delete", agent, "helth")
    cli.text("rules", "delete", agent, "health")
    assert watched.rules() == {}
    assert watched.scores("rude")["health"]["outcome"] == "failed"


@one_database
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), 'there is no rule "new" yet, and a new one needs evaluators'),
        (("--evaluators", "{loop: true}"), 'did you mean "loops"?'),
        (("--evaluators", "{loops: false}"), "a rule needs at least one evaluator"),
        (("--evaluators", "agreement: true"), 'needs an "expected", and an app run has none'),
        (("--evaluators", "artifact_exists: a.txt"), "needs files, and an app run has none"),
        (("--evaluators", "custom: mine"), "the server never calls a personal evaluator"),
        (("--evaluators", "absent.yaml"), "absent.yaml: No such file or directory"),
        (("--evaluators", "loops: true", "--sample", 10), "sample must be from 0 to 1, not 10"),
        (("--sample", "most"), '--sample takes a share like 0.1 or 10%, not "most"'),
        (("--daily-cap", "inf"), "--daily-cap"),
        (RUBRIC, "there is no judge; an admin can run `evalkit judge-default set`"),
    ],
)
def test_a_rule_that_could_not_work_is_refused(cli, watched, options, message):
    assert message in cli.error("rules", "set", watched.agent, "new", *options)
    assert watched.rules() == {}


@one_database
def test_the_servers_judge_needs_a_price_and_is_not_for_personal_agents(cli, api, team, dev, judge):
    writer = {"token": team.writer.token}
    own, shared = (
        team.writer.post("/api/agents", {"name": dev, "workspace": place})["ref"]
        for place in (team.writer.username, dev)
    )
    assert "only an admin" in cli.error("rules", "set", own, "tone", *RUBRIC, **writer)
    cli.json("rules", "set", shared, "tone", *RUBRIC, **writer)
    api.put("/api/judge-default", {"model": "unheard-of", "base_url": judge.url})
    assert "has no known price" in cli.error("rules", "set", shared, "other", *RUBRIC, **writer)
    assert "paused" in cli.text("rules", "set", shared, "tone", "--sample", 0, **writer)
