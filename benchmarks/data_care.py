"""What redaction costs ingest, and how long backup, restore and deletion take.

python -m benchmarks.data_care [--postgresql] [--sessions N]
"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.ingest import over_grpc, send_all, timed
from benchmarks.workload import Workload
from tests.support.postgresql import running_cluster
from tests.support.server import EVALKIT, Server, clean_environment
from tests.support.spans import Traced

RULES = {
    "keys": ["ssn", "password", "*_token"],
    "patterns": [r"[\w.+-]+@[\w-]+\.[\w.]+", r"\b\d{3}-\d\d-\d{4}\b"],
}
# A child of this process would report the workload's memory as its own.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def ingest(server, api, name, bodies, rules):
    traced = Traced(api, api.post("/api/agents", {"name": name})["ref"])
    api.put(f"/api/agents/{name}/redaction", rules)
    with traced.http, over_grpc(server.grpc_url, traced.headers) as send:
        seconds = timed(send_all, send, bodies)
    print(f"ingest, {name}: {traced.totals()['spans'] / seconds:,.0f} spans/s")


def shell(server, action, file):
    def run():
        command = [EVALKIT, "admin", action, file, "--data-dir", server.data_dir]
        environment = clean_environment() | server.environment
        peaks.append(
            subprocess.check_output([sys.executable, "-c", PEAK, *command], env=environment)
        )

    peaks = []
    seconds, size = timed(run), file.stat().st_size / 1e6
    print(f"{action}, {size:,.0f} MB: {seconds:.2f} s, {int(peaks[0]) / 1024:.0f} MB of memory")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true")
    parser.add_argument("--sessions", type=int, default=2000)
    options = parser.parse_args()
    workload = Workload(options.sessions)
    bodies = workload.exports(512)
    with ExitStack() as stack:
        first, second = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in "12")
        cluster = options.postgresql and stack.enter_context(running_cluster())
        server = stack.enter_context(Server(first, cluster and cluster.new_database()))
        api = stack.enter_context(server.login())
        ingest(server, api, "plain", bodies, {})
        ingest(server, api, "redacted", bodies, RULES)
        print(f"the store holds {2 * len(workload.spans):,} spans")
        shell(server, "backup", file := first / "all.backup")
        shell(Server(second, cluster and cluster.new_database()), "restore", file)
        seconds = timed(api.delete, f"/api/agents/plain/runs/{workload.session_ids[0]}")
        print(f"delete a run: {seconds * 1000:.0f} ms")
        [latest, *_] = api.get("/api/agents/plain/runs")["runs"]
        before = api.get("/api/agents/plain/usage")["totals"]["runs"]
        seconds = timed(
            api.post, "/api/agents/plain/end-users/delete", {"end_user": latest["user"]}
        )
        runs = before - api.get("/api/agents/plain/usage")["totals"]["runs"]
        print(f"delete an end user of {runs} runs: {seconds * 1000:.0f} ms")


if __name__ == "__main__":
    main()
