"""Filters, search and usage are exact before indexing, after it, and after each change."""

import random
from collections import Counter
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select

from evalkit.collector.ingest import indexer
from evalkit.collector.queries import sums
from evalkit.collector.queries.listed import Listed
from evalkit.collector.queries.segments import build_parts
from evalkit.domain.scores import verdict
from evalkit.domain.times import DAY, to_iso
from evalkit.sdk import RunResult
from evalkit.services.online_scores import OnlineScore, save_online_scores
from evalkit.services.run_index import lock_for
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.runs import segments
from tests.support.server import Server, eventually
from tests.support.spans import NEW_YEAR, SECOND, Trace, Traced, assistant, order_lookup, user
from tests.support.stored import database_of

WORDS = ["refund", "refunds", "Straße", "café", "ЖАЛОБЫ", "我要退款", "order", "late"]
HOUR = 3600 * SECOND


@dataclass
class Sent:
    id: str
    start: int
    words: list[str]
    user: str
    tool: str
    failed: bool
    tokens: int
    rating: int | None = None
    passed: bool | None = None

    def spans(self):
        trace, status = Trace(self.start), {"code": 2 if self.failed else 0}
        more = {"user.id": self.user}
        root = trace.agent(self.id, *self.words, more=more, status=status)
        trace.model([user("Hi")], assistant(None, ("1", self.tool, {})), root, (self.tokens, 1))
        return trace.spans


def traffic(count):
    pick = random.Random(count)
    # Whole hours, so that many runs start together.
    return [
        Sent(
            f"{pick.choice('aAbB_')}{number}",
            NEW_YEAR + pick.randrange(120) * HOUR,
            pick.sample(WORDS, 2),
            f"user {pick.randrange(9)}\t",
            pick.choice(["search", "search_all", "pay"]),
            pick.random() < 0.1,
            pick.randrange(1000),
        )
        for number in range(count)
    ]


def has(*words):
    return lambda run: not set(words).isdisjoint(run.words)


QUERIES = [
    ({}, lambda run: True),
    ({"q": "REFUND"}, has("refund", "refunds")),
    ({"q": "strasse cafe"}, lambda run: set(run.words) == {"Straße", "café"}),
    ({"q": "жало"}, has("ЖАЛОБЫ")),
    ({"q": "退款"}, has("我要退款")),
    ({"q": "fund"}, has()),
    ({"tool": "search", "status": "error"}, lambda run: run.tool == "search" and run.failed),
    ({"user": "user 3\t", "q": "late"}, lambda run: run.user == "user 3\t" and "late" in run.words),
    ({"feedback": "negative"}, lambda run: run.rating == 0),
    ({"score": "failed", "evaluator": "polite"}, lambda run: run.passed is False),
]


def check(traced, sent):
    sent = sorted(sent, key=lambda run: (run.start, run.id), reverse=True)
    for since, until in ((0, NEW_YEAR + 99 * DAY), (NEW_YEAR + 7 * HOUR, NEW_YEAR + 101 * HOUR)):
        window = {"since": to_iso(since), "until": to_iso(until), "source": "app"}
        within = [run for run in sent if since <= run.start < until]
        for query, wanted in QUERIES:
            ids = [run.id for run in within if wanted(run)]
            for offset in (0, len(ids) * 9 // 10):
                listed = traced.runs(**query, **window, limit=30, offset=offset)
                assert [run["run_id"] for run in listed] == ids[offset : offset + 30], query
        for by, key in (("day", lambda r: to_iso(r.start)[:10]), ("user", lambda r: r.user)):
            tokens = Counter()
            for run in within:
                tokens[key(run)] += run.tokens
            usage = traced.usage(by=by, **window)
            assert {row["key"]: row["prompt_tokens"] for row in usage["rows"]} == tokens
        assert usage["totals"]["errors"] == sum(run.failed for run in within)
        assert usage["totals"]["negative_feedback"] == sum(run.rating == 0 for run in within)
        assert usage["totals"]["failed"] == sum(run.passed is False for run in within)
        tools = traced.usage(by="tool", **window)["rows"]
        assert {row["key"]: row["runs"] for row in tools} == Counter(run.tool for run in within)


def agent_id(connection, traced):
    return connection.scalar(select(agents.c.id).filter_by(name=traced.agent.partition("@")[0]))


def indexed(database, traced):
    with database.read() as connection:
        covered = select(func.coalesce(func.sum(segments.c.runs), 0))
        return connection.scalar(covered.where(segments.c.agent_id == agent_id(connection, traced)))


def test_answers_are_exact_before_and_after_indexing_and_after_each_change(server, traced):
    sent = traffic(1500)
    traced.send(spans := [span for run in sent for span in run.spans()])
    check(traced, sent)
    first, second, third = sorted(sent, key=lambda run: run.start)[200:1400:400]
    with database_of(server) as database:

        def settle():
            eventually(lambda: indexed(database, traced) > 1400)

        settle()
        check(traced, sent)
        traced.send(spans[:200])
        assert indexed(database, traced) > 1400
        first.rating = 0
        traced.feedback(first.id, rating=0).raise_for_status()
        assert [run["run_id"] for run in traced.runs(feedback="negative")] == [first.id]

        settle()
        second.passed = False
        with database.write(lock_for(id := _id(database, traced))) as connection:
            scored = OnlineScore(second.id, "tone", 2, {"polite": verdict(False, "Curt.")})
            save_online_scores(database, connection, id, [scored])
        assert [run["run_id"] for run in traced.runs(score="failed")] == [second.id]

        settle()
        # An earlier turn moves its run from one segment to the other.
        third.start = NEW_YEAR + 9 * HOUR
        (earlier := Trace(third.start)).agent(third.id)
        traced.send(earlier.spans)
        check(traced, sent)
        settle()
        assert traced.runs(offset=1499)[0]["started_at"] == to_iso(NEW_YEAR)
        [scores] = traced.totals()["online_scores"]
        assert (scores["rule"], scores["failed"], scores["mean_score"]) == ("tone", 1, 0)


def _id(database, traced):
    with database.read() as connection:
        return agent_id(connection, traced)


def test_the_index_follows_a_claim_and_an_eval_runs_late_spans(server, traced, bench):
    now = NEW_YEAR + 9000 * DAY
    sent = traffic(200) + [
        Sent(f"n{n}", now + n, WORDS[:2], "", "pay", False, 1) for n in range(99)
    ]
    traced.send([span for run in sent for span in run.spans()])
    traced.send(order_lookup("worker").spans)
    with database_of(server) as database:
        eventually(lambda: indexed(database, traced) > 200)
        bench.run(lambda input: RunResult(answer="It has shipped.", session_id="worker"))
        assert [run["source"] for run in traced.runs(tool="get_order")] == ["eval"]
        eventually(lambda: indexed(database, traced) > 200)
        spans = traced.usage(source="eval")["totals"]["spans"]
        # Its time is in no segment, so only the claim leads to the run's.
        traced.send(order_lookup("worker", now + DAY).spans)
        assert traced.usage(source="eval")["totals"]["spans"] == spans + 4


def test_a_change_while_a_segment_is_built_discards_it(tmp_path, new_database, monkeypatch):
    with Server(tmp_path, new_database()) as server, server.login() as api:
        traced = Traced(api, api.post("/api/agents", {"name": "busy"})["ref"])
        sent = traffic(20)
        traced.send([span for run in sent for span in run.spans()])
        oldest = min(sent, key=lambda run: run.start)

        def build_slowly(runs):
            traced.feedback(oldest.id, rating=0).raise_for_status()
            return build_parts(runs)

        # These are too few runs for the server's own indexer.
        monkeypatch.setattr(indexer, "_FEWEST", 5)
        monkeypatch.setattr(indexer, "_LEFT_OUT", 5)
        with database_of(server) as database:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(indexer, "build_parts", build_slowly)
                indexer.Indexer(database).step(1)
            assert indexed(database, traced) == 0
            indexer.Indexer(database).step(2)
            assert indexed(database, traced) > 10
        assert [run["run_id"] for run in traced.runs(feedback="any")] == [oldest.id]
        traced.http.close()


@given(st.lists(st.lists(st.integers(0, 9) | st.integers(0, 10**15), min_size=1), min_size=1))
def test_percentiles_of_segments_are_those_of_all_their_runs(parts):
    runs = [[Listed("", "app", 0, micros * 1000, False) for micros in part] for part in parts]
    days = [day for part in runs for day in sums.by_day(part)]
    for rank, micros in enumerate(sorted(micros for part in parts for micros in part)):
        assert sums.duration_at(days, rank) == micros / 1e6


def test_the_change_mark_shows_a_commit_by_any_connection(server):
    with database_of(server) as database, database_of(server) as other:
        for writer in (database, other):
            before = database.change_mark()
            with writer.write() as connection:
                connection.exec_driver_sql(
                    "UPDATE users SET created_at = created_at + 1 WHERE id = 1"
                )
            assert database.change_mark() != before
