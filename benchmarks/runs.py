"""Listing, filters, search, usage and `runs pull` on an agent with 100,000 runs over 30 days.

python -m benchmarks.runs [--postgresql] [--runs N] [--users N] [--seed N]
"""

import argparse
import itertools
import random
import statistics
import string
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from sqlalchemy import func, select

from benchmarks.ingest import disk_bytes, new_agent, over_grpc, send_all, timed
from evalkit.client.own_runs import AgentRuns
from evalkit.client.pulling import list_ids, pull_runs
from evalkit.domain.scores import verdict
from evalkit.domain.times import DAY, to_iso
from evalkit.services.online_scores import OnlineScore, save_online_scores
from evalkit.services.run_index import lock_for
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.runs import segment_parts, segments
from tests.support.postgresql import running_cluster
from tests.support.server import Server, eventually
from tests.support.spans import NEW_YEAR, Trace, assistant, export_of, result, user
from tests.support.stored import database_of

DAYS = 30
TOOLS = [f"tool_{number}" for number in range(20)]
MODELS = ("gpt-4o-mini", "gpt-4o", "claude-haiku-4-5")


class Traffic:
    """Runs of four spans, with 95 words each from 50,000 that are as uneven as a language's."""

    def __init__(self, runs, users, seed):
        self.runs, self._users, self._random = runs, users, random.Random(seed)
        letters = (self._random.choices(string.ascii_lowercase, k=3 + n % 7) for n in range(50_000))
        self.words = list(map("".join, letters))
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, 50_001)))

    def exports(self):
        for start in range(0, self.runs, 128):
            numbers = range(start, min(start + 128, self.runs))
            yield export_of([span for number in numbers for span in self._run(number)])

    def _text(self, count):
        return " ".join(self._random.choices(self.words, cum_weights=self._weights, k=count))

    def _run(self, number):
        pick, trace = self._random, Trace(NEW_YEAR + number * (DAYS * DAY // self.runs))
        question, answer = f"Order {number}: {self._text(24)}?", self._text(70)
        who = {"user.id": f"user-{pick.randrange(self._users)}"}
        status = {"code": 2} if pick.random() < 0.002 else {}
        root = trace.agent(f"run-{number}", question, answer, more=who, status=status)
        call = (f"call-{number}", pick.choice(TOOLS), {"id": number})
        model, history = {"llm.model_name": pick.choice(MODELS)}, [user(question)]
        tokens = (pick.randrange(200, 4000), pick.randrange(10, 400))
        trace.model(history, assistant(None, call), root, tokens, model)
        trace.tool(*call[1:], "done", root)
        history += [assistant(None, call), result(call[0], "done")]
        trace.model(history, assistant(answer), root, tokens, model)
        return trace.spans


def fill(server, traced, traffic):
    """One run in ten has an online score, and one in 500 has feedback."""
    with over_grpc(server.grpc_url, traced.headers) as send:
        exports = traffic.exports()
        while bodies := list(itertools.islice(exports, 16)):
            send_all(send, bodies)
    for number in range(0, traffic.runs, 500):
        traced.feedback(f"run-{number}", rating=number // 500 % 2).raise_for_status()
    scored = [
        OnlineScore(f"run-{number}", "quality", 4, {"rubric": verdict(number % 70 > 0, "Why.")})
        for number in range(0, traffic.runs, 10)
    ]
    with database_of(server) as database:
        with database.read() as connection:
            agent_id = connection.scalar(select(func.max(agents.c.id)))
        with database.write(lock_for(agent_id)) as connection:
            save_online_scores(database, connection, agent_id, scored)


def wait_for_index(server, runs):
    with database_of(server) as database, database.read() as connection:
        covered = select(func.coalesce(func.sum(segments.c.runs), 0))
        began = time.perf_counter()
        eventually(lambda: time.sleep(0.5) or connection.scalar(covered) > runs - 400, 600)
        size = connection.scalar(select(func.sum(func.length(segment_parts.c.content)))) or 0
    print(f"indexed in {time.perf_counter() - began:.0f} s; {size / runs:.0f} bytes a run")


def row(name, call, rounds=21):
    times = sorted(timed(call) * 1e3 for _ in range(rounds))
    print(f"{name:<46}{statistics.median(times):>7.1f} ms, at worst {times[-1]:.1f}", flush=True)


def report(traced, traffic, folder):
    api, agent, words = traced.api, traced.agent, traffic.words
    ids = (f"run-{n}" for n in random.Random(0).choices(range(traffic.runs), k=500))
    row("list 50 runs", traced.runs, 201)
    row("read one trajectory", lambda: traced.trajectory(next(ids)), 201)
    row("show one run", lambda: traced.show(next(ids)), 201)
    for name, query in {
        "the last page": {"offset": traffic.runs - 50},
        "a common word": {"q": words[0]},
        "a rare word": {"q": words[-1]},
        "a word of one run": {"q": str(traffic.runs // 9)},
        "an absent word": {"q": "unheard0f"},
        "a beginning of one letter": {"q": "s"},
        "three words": {"q": f"{words[3]} {words[90]} {words[900]}"},
        "source, absent": {"source": "eval"},
        "status": {"status": "error"},
        "user": {"user": "user-7"},
        "tool and model": {"tool": TOOLS[3], "model": MODELS[1]},
        "tool, absent": {"tool": "unknown"},
        "score": {"score": "failed"},
        "feedback": {"feedback": "negative"},
        "word, status, source and model": {"q": words[1], "status": "error", "source": "app"}
        | {"model": MODELS[0]},
    }.items():
        row(f"{name} ({len(traced.runs(**query))} found)", lambda q=query: traced.runs(**q))
    since = to_iso(NEW_YEAR + DAY // 24)
    for by in ("day", "user", "tool", "model"):
        row(f"30 days of usage by {by}", lambda by=by: traced.usage(by=by, since=since))
    count = min(traffic.runs, 5000)
    runs = AgentRuns(api, agent)
    seconds = timed(lambda: pull_runs(api, agent, list_ids(runs, {}, count), folder, runs))
    print(f"runs pull: {count / seconds:,.0f} runs/s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true", help="in a throwaway cluster")
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--users", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with ExitStack() as stack:
        url = stack.enter_context(running_cluster()).new_database() if options.postgresql else None
        data, pulled = (stack.enter_context(tempfile.TemporaryDirectory()) for _ in range(2))
        server = stack.enter_context(Server(data, url))
        traced = new_agent(stack.enter_context(server.login()))
        traffic = Traffic(options.runs, options.users, options.seed)
        fill(server, traced, traffic)
        wait_for_index(server, options.runs)
        assert traced.totals()["spans"] == options.runs * 4
        print(f"{options.runs:,} runs of {options.users:,} users, {disk_bytes(server) >> 20} MiB")
        report(traced, traffic, Path(pulled))


if __name__ == "__main__":
    main()
