"""What moving spans to S3 saves and costs, on a throwaway PostgreSQL and SeaweedFS."""

import os
import statistics
import tempfile
import time
from contextlib import ExitStack, closing

from sqlalchemy import func, select

from benchmarks.common import timed
from benchmarks.workload import Workload
from evalkit.collector.payloads import Mover
from evalkit.storage.database import Database
from evalkit.storage.tables.sessions import chunks
from tests.support.postgresql import running_cluster
from tests.support.seaweedfs import running_s3
from tests.support.server import Server, eventually
from tests.support.spans import Traced

SIZE = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"


def main():
    workload = Workload(2000)
    with ExitStack() as stack:
        url = stack.enter_context(running_cluster()).new_database()
        os.environ.update(bucket := stack.enter_context(running_s3()).new_bucket())
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        server = stack.enter_context(Server(folder, url, **bucket))
        api = stack.enter_context(server.login())
        traced = Traced(api, api.post("/api/agents", {"name": "bench"})["ref"])
        database = stack.enter_context(closing(Database.open(url, bucket["EVALKIT_BLOB_URL"])))
        for body in workload.exports(512):
            traced.post(body).raise_for_status()

        def report(when):
            with database.read() as connection:
                connection.exec_driver_sql("VACUUM FULL")
                size = connection.exec_driver_sql(SIZE).scalar() / len(workload.spans)
            read = statistics.median(timed(traced.trajectory, s) for s in workload.session_ids[:50])
            print(f"{when}: {size:.0f} database bytes a span, {read * 1000:.1f} ms to read a run")

        def all_moved():
            with database.read() as connection:
                return not connection.scalar(select(func.count(chunks.c.spans)))

        report("before")
        began, mover = time.process_time(), Mover(database, delay=0.1)
        seconds = timed(eventually, all_moved, 300)
        mover.stop()
        cpu = (time.process_time() - began) / len(workload.spans) * 1e6
        print(f"moved {len(workload.spans) / seconds:,.0f} spans/s, at {cpu:.1f} µs of CPU a span")
        report("after")


if __name__ == "__main__":
    main()
