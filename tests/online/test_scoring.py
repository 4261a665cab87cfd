"""Which runs a rule scores, when, and with what result."""

import time

from sqlalchemy import update

from evalkit.domain.times import from_iso
from evalkit.services.rule_batches import is_sampled
from evalkit.storage.tables.rules import rules
from tests.support.experiments import one_database
from tests.support.model import Raw, ruling, says
from tests.support.online import POLITE, chat
from tests.support.server import eventually
from tests.support.spans import NEW_YEAR, SECOND, Trace, assistant, order_lookup, user
from tests.support.stored import database_of

HEALTH = {"not_contains": "sorry", "forbidden_tools": "get_order"}


def outcomes(watched):
    return {run["run_id"]: run["score"] for run in watched.runs(limit=1000)}


def test_a_rule_scores_the_app_runs_that_arrive_after_it(watched, api):
    watched.send(chat("before"))
    watched.set("health", HEALTH)
    api.post(f"/api/agents/{watched.agent}/sessions/hide", {"session_ids": ["dry"]})
    crashed, marked = Trace(), Trace()
    crashed.agent("crashed", "Hello?", status={"code": 2})
    marked.agent("eval", "Hello?", "Hi.", more={"evalkit.source": "eval"})
    watched.send([*crashed.spans, *marked.spans, *order_lookup("looked").spans, *chat("dry")])
    watched.send(chat("rude", "I am sorry."))
    watched.send(chat("good"))
    watched.scored("good", "health")
    assert outcomes(watched) == {
        **dict.fromkeys(("before", "eval")),
        "crashed": "agent_error",
        "looked": "failed",
        "rude": "failed",
        "good": "passed",
    }
    scores = watched.scores("looked")["health"]["scores"]
    assert [score["passed"] for score in scores.values()] == [True, False]
    counts = {"passed": 1, "failed": 2, "agent_error": 1, "incomplete": 0, "unscored": 0}
    assert watched.rules()["health"]["outcomes"] == counts

    watched.set("health", since="1h")
    assert watched.scored("before", "health")["outcome"] == "passed"


@one_database
def test_the_sample_depends_only_on_the_run_id(watched):
    ids = [f"run-{number}" for number in range(200)]
    wanted = {share: {id for id in ids if is_sampled(id, share)} for share in (0.1, 0.5)}
    assert wanted[0.1] < wanted[0.5] and 80 < len(wanted[0.5]) < 120
    assert not any(is_sampled(id, 0) for id in ids) and all(is_sampled(id, 1) for id in ids)
    watched.set("half", HEALTH, sample=0.5)
    watched.send([span for id in ids for span in chat(id)])
    eventually(lambda: {id for id, score in outcomes(watched).items() if score} == wanted[0.5])


def test_a_run_is_scored_again_when_it_grows_and_only_then(watched, judge, api):
    watched.set("tone", POLITE)
    watched.send(first := chat("talk", "Good day.", "Anyone there?"))
    before = watched.scored("talk", "tone")
    assert judge.headers[0]["authorization"] == "Bearer the-stored-key"

    watched.send(first)
    api.post(f"/api/agents/{watched.agent}/mappings", {"mapping": "openinference"})
    watched.send(first)
    watched.catch_up("tone")
    assert watched.scores("talk")["tone"] == before

    judge.script.append(ruling("fail", "It is curt."))
    watched.send(chat("talk", "Go away.", "Can I get a refund?", start=NEW_YEAR + 60 * SECOND))
    assert watched.scored("talk", "tone")["outcome"] == "failed"
    shown = judge.requests[-1]["messages"][1]["content"]
    assert all(text in shown for text in ("Good day.", '"question":"Can I get a refund?"'))
    assert len(judge.requests) == 3


@one_database
def test_a_run_is_scored_only_once_it_has_been_quiet(watched):
    watched.set("slow", HEALTH, settle_seconds=1.5)
    watched.set("quick", HEALTH)
    watched.send(chat("talk"))
    watched.scored("talk", "quick")
    grew_at = time.time_ns()
    watched.send(chat("talk", start=NEW_YEAR + 60 * SECOND))
    assert from_iso(watched.scored("talk", "slow")["scored_at"]) >= grew_at + 1.5 * SECOND


@one_database
def test_a_run_that_waits_on_a_tool_is_not_failed_or_sent_to_the_judge(watched, judge):
    watched.set("all", {"contains": "shipped", "forbidden_tools": "refund", **POLITE})
    trace, tagged = Trace(), {"session.id": "slow"}
    root = trace.agent("slow", "Where is it?", "It has shipped.")
    trace.model([user("Where is it?")], assistant("Wait.", ("c1", "find", {})), root, more=tagged)
    watched.send(trace.spans[1:])
    waiting = watched.scored("slow", "all")
    assert {score["status"] for score in waiting["scores"].values()} == {"missing"}
    assert (waiting["outcome"], judge.requests) == ("incomplete", [])
    watched.send(trace.spans[:1])
    assert watched.scored("slow", "all")["outcome"] == "passed"


def test_the_judge_is_not_asked_past_the_daily_cap(server, watched, judge):
    watched.set("tone", POLITE | {"not_contains": "sorry"}, daily_cap_usd=0.5)
    watched.send([span for number in range(30) for span in chat(f"run-{number}")])
    capped = watched.catch_up("tone")
    problem = "the rule has reached its daily cap of $0.5 for the judge"
    assert capped["scores"]["rubric"] == {"status": "missing", "reason": problem}
    assert (capped["outcome"], capped["scores"]["not_contains"]["passed"]) == ("incomplete", True)
    rule = watched.rules()["tone"]
    assert (rule["spent_today_usd"], rule["problem"]) == (0.5, problem)
    assert len(judge.requests) == rule["outcomes"]["passed"] == 5

    with database_of(server) as database, database.write() as connection:
        connection.execute(update(rules).values(spent_day=rules.c.spent_day - 1))
    assert watched.catch_up("tone")["outcome"] == "passed"
    assert watched.rules()["tone"]["spent_today_usd"] == 0.1


@one_database
def test_a_judge_that_breaks_fails_no_run_and_an_unknown_cost_still_counts(watched, judge):
    judge.script += [Raw({"error": "no such model"}, 404), says(ruling("pass")) | {"usage": None}]
    watched.set("tone", POLITE, daily_cap_usd=2)
    assert watched.catch_up("tone")["outcome"] == "incomplete"
    assert watched.catch_up("tone")["outcome"] == "passed"
    assert watched.rules()["tone"]["spent_today_usd"] == 0.02


@one_database
def test_runs_wait_while_the_judge_is_gone_and_the_rule_says_why(watched, judge, api):
    watched.set("tone", POLITE)
    api.delete("/api/llm-providers", base_url=judge.url)
    watched.send(chat("waiting"))
    assert "llm-providers add" in eventually(lambda: watched.rules()["tone"]["problem"])
    api.post("/api/llm-providers", {"base_url": judge.url})
    assert watched.set("tone")["problem"] == ""
    assert watched.scored("waiting", "tone")["outcome"] == "passed"
