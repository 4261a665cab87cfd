"""The server under ingest that does not let up: the API's latency, overload, a soak, and idling."""

import math
import multiprocessing
import statistics
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.common import Bench, timed
from benchmarks.copies import Copies
from benchmarks.exporting import IN_FLIGHT, grpc_call, over_grpc
from benchmarks.workload import Workload
from tests.support.server import eventually

_PROCESSES = multiprocessing.get_context("spawn")
_DEADLINE_SECONDS = 10
"""A stock exporter's."""


def copies(seed, size):
    return iter(Copies(Workload(200, seed=seed).exports(size), "session-"))


def send_on(url, headers, seed, size, most, acknowledged, stop):
    exports, taking, began = copies(seed, size), threading.Lock(), time.monotonic()

    def go_on(send):
        while not stop.is_set():
            with taking:
                time.sleep(max(began + acknowledged.value / most - time.monotonic(), 0))
                body, spans = next(exports)
            send(body)
            with acknowledged.get_lock():
                acknowledged.value += spans

    with over_grpc(url, headers) as send, ThreadPoolExecutor(IN_FLIGHT) as pool:
        list(pool.map(go_on, [send] * IN_FLIGHT))


@contextmanager
def ingest(bench, traced, size, most=math.inf):
    """From another process, which cannot hold this one's calls up. Gives the spans so far."""
    acknowledged, stop = _PROCESSES.Value("q"), _PROCESSES.Event()
    given = bench.server.grpc_url, traced.headers, bench.options.seed, size, most
    (sender := _PROCESSES.Process(target=send_on, args=(*given, acknowledged, stop))).start()
    try:
        while acknowledged.value < 20 * size + 500 and sender.is_alive():
            time.sleep(0.05)
        yield lambda: acknowledged.value
    finally:
        stop.set()
        sender.join()
    assert sender.exitcode == 0
    assert traced.totals()["spans"] == acknowledged.value


def held(bench):
    """Memory (PSS) in MB, open files, and SQLite's log in MB."""
    ids = subprocess.check_output(["pgrep", "-g", str(bench.server.process.pid)], text=True).split()
    lines = [line for i in ids for line in Path(f"/proc/{i}/smaps_rollup").read_text().split("\n")]
    memory = sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024
    files = sum(len(list(Path(f"/proc/{id}/fd").iterdir())) for id in ids)
    log = sum(file.stat().st_size for file in bench.server.data_dir.glob("*-wal")) / 2**20
    return f"{memory:>5.0f} MB of memory{files:>5} open files{log:>5.0f} MB of log"


def api_latency(bench, size, seconds, most=math.inf):
    """Return the rate of ingest. The calls are about the agent that is being exported to."""
    traced = bench.agent()
    agent, first = f"/api/agents/{traced.agent}", f"00000000{bench.options.seed}-0"
    calls = {
        "list agents": bench.get("/api/agents"),
        "list 50 runs": traced.runs,
        "read a trajectory": partial(traced.trajectory, first),
        "search": partial(traced.runs, q="absent"),
        "usage": traced.usage,
        "create a token": partial(bench.api.post, f"{agent}/tokens"),
        "give feedback": lambda: traced.feedback(first, rating=1).raise_for_status(),
    }
    taken = {name: [] for name in calls}
    eventually(lambda: bench.share_of_a_core(0.6) < 0.05, 600)
    with ingest(bench, traced, size, most) as acknowledged:
        before, began = acknowledged(), time.monotonic()
        while time.monotonic() < began + seconds:
            for name, call in calls.items():
                taken[name].append(timed(call) * 1e3)
                time.sleep(bench.random.uniform(0, 0.04))
        rate = (acknowledged() - before) / (time.monotonic() - began)
    print(f"the API beside {rate:,.0f} spans a second, {size} an export")
    for name, each in (taken | {"all": sum(taken.values(), [])}).items():  # noqa: RUF017
        cuts = statistics.quantiles(each, n=100, method="inclusive")
        print(f"  {name:<20}median{cuts[49]:>6.1f} ms, p99{cuts[98]:>7.1f}, most{max(each):>7.1f}")
    return rate


def overload(bench, rate, seconds):
    """Exports leave on time whether or not the earlier ones have been answered."""
    traced, answers, calls = bench.agent(), Counter(), []
    print(f"offering {rate:,.0f} spans a second")
    with grpc_call(bench.server.grpc_url) as export:
        began, offered, reported = time.monotonic(), 0, 0
        for body, spans in copies(bench.options.seed, 512):
            time.sleep(max(began + offered / rate - time.monotonic(), 0))
            call = export.future(body, _DEADLINE_SECONDS, list(traced.headers.items()))
            calls.append((call, spans))
            offered += spans
            # A call holds on to its body.
            for done in [each for each in calls if each[0].done()]:
                answers[done[0].code().name] += done[1]
                calls.remove(done)
            if (elapsed := time.monotonic() - began) > reported + seconds / 6:
                print(f"  {(reported := elapsed):>4.0f} s{held(bench)}", flush=True)
            if elapsed > seconds:
                break
        for call, spans in calls:
            answers[call.code().name] += spans
    print(f"  offered {offered / elapsed:,.0f} a second; spans by answer: {dict(answers)}")
    assert traced.totals()["spans"] >= answers["OK"]


def soak(bench, seconds):
    """Large and small exports to two agents, while someone reads."""
    large, small = bench.agent(), bench.agent()
    with ingest(bench, large, 512) as many, ingest(bench, small, 8) as few:
        began, before = time.monotonic(), many() + few()
        for tenth in range(1, 11):
            while time.monotonic() < began + seconds * tenth / 10:
                for traced in (large, small):
                    traced.trajectory(traced.runs()[-1]["run_id"])
                time.sleep(0.5)
            rate, before = (many() + few() - before) / (seconds / 10), many() + few()
            elapsed = time.monotonic() - began
            print(f"  {elapsed:>4.0f} s{rate:>8,.0f} spans a second{held(bench)}", flush=True)


def main():
    with Bench(__doc__) as bench:
        rate = 0
        if bench.wants("idle"):
            bench.agent().send(Workload(10).spans)
            time.sleep(3)
            print(f"idle: {bench.share_of_a_core(bench.scaled(20)):.2%} of a core{held(bench)}")
        for size in (1, 64, 512):
            if bench.wants(f"latency at {size} an export"):
                rate = api_latency(bench, size, bench.scaled(30))
        if bench.wants("latency at half speed"):
            api_latency(bench, 512, bench.scaled(30), (rate or api_latency(bench, 512, 5)) / 2)
        if bench.wants("overload"):
            overload(bench, 2 * (rate or api_latency(bench, 512, 5)), bench.scaled(60))
        if bench.wants("soak"):
            soak(bench, bench.scaled(600))


if __name__ == "__main__":
    main()
