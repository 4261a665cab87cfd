"""Online scoring's rate, what it costs the API and an idle server, and MCP's calls. Linux only.

python -m benchmarks.online [--postgresql] [--sessions N]
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.ingest import ingest, memory_mb, timed
from benchmarks.workload import Workload
from tests.support.mcp import connected
from tests.support.online import Watched
from tests.support.postgresql import running_cluster
from tests.support.server import Server, unique
from tests.support.stored import database_of

HEALTH = {"tool_errors": True, "loops": True, "not_contains": "sorry", "budget": {"steps": 20}}
IDLE_SECONDS = 20


def new_agent(api):
    return Watched(api, api.post("/api/agents", {"name": unique("agent")})["ref"])


def cpu_seconds(server):
    ids = subprocess.check_output(["pgrep", "-g", str(server.process.pid)], text=True).split()
    stats = [Path(f"/proc/{id}/stat").read_text().rpartition(")")[2].split() for id in ids]
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def await_upkeep(server):
    """After an export the collector compacts and indexes; wait until that changes nothing more."""
    sql = "SELECT count(*), (SELECT count(*) FROM segment_parts) FROM chunks"
    with database_of(server) as database, database.read() as connection:
        before = None
        while before != (before := connection.exec_driver_sql(sql).one()):
            time.sleep(10)


def latencies(call, count):
    """Spaced out, as people's requests are."""
    return [time.sleep(0.01) or timed(call) * 1e3 for _ in range(count)]


def spread(times):
    p99 = statistics.quantiles(times, n=100)[-1]
    return f"median {statistics.median(times):.1f} ms, 99th percentile {p99:.1f} ms"


def scoring(server, api, workload):
    ingest(server, new_agent(api), workload, "gRPC", 512)
    plain, watched = new_agent(api), new_agent(api)
    watched.set("health", HEALTH, settle_seconds=3600)
    for name, agent in (("no rule", plain), ("a rule", watched)):
        print(f"ingest with {name}: {ingest(server, agent, workload, 'gRPC', 512):,.0f} spans/s")
    await_upkeep(server)

    before = cpu_seconds(server)
    time.sleep(IDLE_SECONDS)
    print(
        f"idle, with runs settling: {(cpu_seconds(server) - before) / IDLE_SECONDS:.2%} of a core"
    )
    print(f"list 50 runs, at rest: {spread(latencies(plain.runs, 200))}")

    began, during = time.perf_counter(), []
    watched.set("health")
    while sum(watched.rules()["health"]["outcomes"].values()) < len(workload.session_ids):
        during += latencies(plain.runs, 20)
    print(f"scoring: {len(workload.session_ids) / (time.perf_counter() - began):,.0f} runs/s")
    print(f"list 50 runs, while scoring: {spread(during)}")
    return watched


def mcp(server, watched, run_id):
    before, began = memory_mb(server), time.perf_counter()
    with connected(server, watched.api.login.token) as session:
        session.call("list_agents")
        seconds, more = time.perf_counter() - began, memory_mb(server) - before
        print(f"MCP's first use: {seconds:.2f} s and {more:.0f} MB")
        run = {"run_id": run_id}
        for name, more in {"list_runs": {}, "explain_run": run, "get_trajectory": run}.items():
            times = latencies(lambda n=name, m=more: session.call(n, agent=watched.agent, **m), 50)
            print(f"{name}: median {statistics.median(times):.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true", help="in a throwaway cluster")
    parser.add_argument("--sessions", type=int, default=3000)
    options = parser.parse_args()
    workload = Workload(options.sessions)
    with ExitStack() as stack:
        url = stack.enter_context(running_cluster()).new_database() if options.postgresql else None
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        server = stack.enter_context(Server(folder, url))
        watched = scoring(server, stack.enter_context(server.login()), workload)
        mcp(server, watched, workload.session_ids[0])


if __name__ == "__main__":
    main()
