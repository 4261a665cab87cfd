"""What redaction costs ingest, and how long backup, restore and retention take."""

import subprocess
import sys
import time
from pathlib import Path

from sqlalchemy import update

from benchmarks.common import Bench
from benchmarks.exporting import over_grpc, send_all
from benchmarks.workload import Workload
from evalkit.domain.times import DAY
from evalkit.storage.tables.sessions import sessions
from tests.support.postgresql import running_cluster
from tests.support.server import EVALKIT, Server, clean_environment, eventually
from tests.support.stored import database_of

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


def ingest(bench, name, workload, rules):
    traced, bodies = bench.agent(), workload.exports(512)
    bench.api.put(f"/api/agents/{traced.agent}/redaction", rules)
    with over_grpc(bench.server.grpc_url, traced.headers) as send:
        bench.once(f"ingest, {name}", lambda: send_all(send, bodies), len(workload.spans))
    return traced


def shell(server, action, file):
    command = [sys.executable, "-c", PEAK, EVALKIT, "admin", action, file]
    command += ["--data-dir", server.data_dir]
    began = time.perf_counter()
    peak = int(subprocess.check_output(command, env=clean_environment() | server.environment))
    seconds, size = time.perf_counter() - began, file.stat().st_size / 1e6
    print(f"{action}, {size:,.0f} MB: {seconds:.2f} s, {peak / 1024:.0f} MB of memory")


def expire(bench, traced):
    """The agent's runs are made to have arrived long ago."""
    with database_of(bench.server) as database, database.write() as connection:
        connection.execute(update(sessions).values(grew_at=sessions.c.grew_at - 9 * DAY))

    def work():
        bench.command("data", "retain", traced.agent, "--days", 1, "--yes")()
        eventually(lambda: not traced.runs(limit=1), 3600)

    bench.once("retention deletes every run", work, traced.totals()["runs"])


def main():
    with Bench(__doc__) as bench:
        workload = Workload(bench.scaled(2000), seed=bench.options.seed)
        traced = ingest(bench, "plain", workload, {})
        ingest(bench, "redacted", workload, RULES)
        shell(bench.server, "backup", file := Path("all.backup"))
        url = bench.options.postgresql and bench.enter_context(running_cluster()).new_database()
        shell(Server(Path.cwd(), url), "restore", file)
        expire(bench, traced)


if __name__ == "__main__":
    main()
