"""An agent with 100,000 runs over 30 days, through the API, the CLI, the pages and MCP."""

import itertools
import os
import time

from benchmarks.common import Bench, timed
from benchmarks.traffic import AGENT, DAYS, MODELS, TOOLS, Traffic
from evalkit.client import pages
from evalkit.domain.times import DAY
from tests.support.server import unique
from tests.support.spans import order_lookup

ROUTE = f"/api/agents/{AGENT}"


def after_the_import(bench, traffic):
    bench.time("not yet indexed: list 50 runs", traffic.traced.runs)
    bench.time("not yet indexed: an absent word", bench.get(f"{ROUTE}/runs", q="unheard0f"))
    bench.time("not yet indexed: usage by day", traffic.traced.usage)


def api(bench, traffic, ids):
    traced, words = traffic.traced, traffic.words
    bench.time("API: list 50 runs", traced.runs)
    bench.time("API: read one trajectory", lambda: traced.trajectory(next(ids)))
    bench.time("API: show one run", lambda: traced.show(next(ids)))
    bench.time("API: give feedback", lambda: traced.feedback("absent", rating=1).raise_for_status())
    for name, query in {
        "the last page": {"offset": max(traffic.runs - 50, 0)},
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
        bench.time(f"API: runs by {name}", bench.get(f"{ROUTE}/runs", **query))
    for by in ("day", "user", "tool", "model"):
        bench.time(f"API: usage by {by}", bench.get(f"{ROUTE}/usage", by=by, since="29d"))


def commands(bench, traffic, ids):
    for words in (
        "--help",
        f"runs list {AGENT}",
        f"runs list {AGENT} -q {traffic.words[900]} --status error",
        f"runs show {AGENT} {next(ids)}",
        f"usage {AGENT}",
        f"traces check {AGENT}",
        f"traces check {AGENT} {next(ids)}",
        f"traces export {AGENT} --since 1d -o day.pb",
        f"traces mapping list {AGENT}",
        f"agents show {AGENT}",
        f"rules list {AGENT}",
        f"data policy {AGENT}",
    ):
        bench.time(f"evalkit {words}", bench.command(*words.split()))
    count = min(traffic.runs, 5000)
    pull = bench.command("runs", "pull", AGENT, "--limit", count, "--out", "pulled")
    bench.time(f"evalkit runs pull, {count:,} runs", pull, count, rounds=1)


def pages_and_tools(bench, traffic, ids):
    runs, run_id, word = pages.runs(AGENT), next(ids), traffic.words[900]
    for name, url in {
        "home": "/",
        "an agent's trend": f"/agents/{AGENT}/trend",
        "runs": runs,
        "the runs' charts": f"/agents/{AGENT}/charts",
        "runs, searched": f"{runs}?q={word}",
        "runs, filtered": f"{runs}?status=error&tool={TOOLS[3]}",
        "a run": pages.run(AGENT, run_id),
        "a run's spans": pages.run(AGENT, run_id) + "/spans",
        "an agent's settings": f"/settings/agents/{AGENT}",
    }.items():
        bench.time(f"page: {name}", bench.page(url))
    bench.time("MCP: list_agents", bench.tool("list_agents"))
    for name, more in {
        "list_runs": {},
        "search_runs": {"q": word},
        "get_usage": {},
        "explain_run": {"run_id": run_id},
        "get_trajectory": {"run_id": run_id},
    }.items():
        bench.time(f"MCP: {name}", bench.tool(name, agent=AGENT, **more))


def deletion(bench, traffic):
    """Of runs that are added for it, so that a kept store stays as it was."""
    if not bench.wants("delete"):
        return
    name = unique("extra")  # What was once deleted is not stored again.
    for number in range(10):
        start = traffic.began + number * DAYS * DAY // 10
        spans, trace_id = (
            order_lookup(f"{name}-{number}", start, {"user.id": name}).spans,
            os.urandom(16),
        )
        for span in spans:
            span.trace_id = trace_id
        traffic.traced.send(spans)
    bench.once("delete a run", lambda: bench.api.delete(f"{ROUTE}/runs/{name}-0"))
    theirs = {"end_user": name}
    bench.once("delete an end user", lambda: bench.api.post(f"{ROUTE}/end-users/delete", theirs))


def main():
    with Bench(__doc__) as bench:
        traffic = Traffic(bench, bench.scaled(100_000))
        if traffic.fill():
            after_the_import(bench, traffic)
        print(f"{traffic.runs:,} runs, indexed after {timed(traffic.await_index):.0f} s")
        ids = (f"run-{bench.random.randrange(traffic.runs)}" for _ in itertools.count())
        for part in (api, commands, pages_and_tools):
            part(bench, traffic, ids)
        if bench.wants("idle"):
            time.sleep(3)
            print(f"idle: {bench.share_of_a_core(15):.2%} of a core")
        deletion(bench, traffic)


if __name__ == "__main__":
    main()
