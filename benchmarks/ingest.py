"""Ingest until queryable, by transport, batch size and convention; then disk, memory and reads.

python -m benchmarks.ingest [--postgresql] [--sessions N] [--seed N]
"""

import argparse
import gzip
import multiprocessing
import random
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.workload import Workload
from evalkit.collector.otlp import json_format
from tests.support.postgresql import free_port, running_cluster
from tests.support.server import Server, eventually, unique
from tests.support.spans import Trace, Traced
from tests.support.stored import database_of

SERVICE = "opentelemetry.proto.collector.trace.v1.TraceService"
IN_FLIGHT = 4


@contextmanager
def over_grpc(url, headers):
    with grpc.insecure_channel(url.removeprefix("http://")) as channel:
        grpc.channel_ready_future(channel).result(30)
        export, metadata = channel.unary_unary(f"/{SERVICE}/Export"), list(headers.items())
        yield lambda body: export(body, metadata=metadata)


def send_all(send, bodies):
    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        list(pool.map(send, bodies))


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def discard(port):
    server = grpc.server(ThreadPoolExecutor(8), options=[("grpc.max_receive_message_length", -1)])
    handlers = {"Export": grpc.unary_unary_rpc_method_handler(lambda body, context: b"")}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, handlers)])
    server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    server.wait_for_termination()


def transport_limit(workload):
    """Spans a second that a Python gRPC server takes when it only throws them away."""
    port, bodies = free_port(), workload.exports(512)
    process = multiprocessing.get_context("spawn").Process(target=discard, args=(port,))
    process.start()
    try:
        with over_grpc(f"127.0.0.1:{port}", {}) as send:
            seconds = statistics.median(timed(send_all, send, bodies) for _ in range(5))
    finally:
        process.kill()
    return len(workload.spans) / seconds


def new_agent(api):
    return Traced(api, api.post("/api/agents", {"name": unique("agent")})["ref"])


def ingest(server, traced, workload, transport, size):
    """Spans a second, from the first export until the usage totals hold every span."""
    bodies, headers = workload.exports(size), {}
    if "JSON" in transport:
        bodies = [
            json_format.from_protobuf(ExportTraceServiceRequest.FromString(b)) for b in bodies
        ]
        headers["content_type"] = "application/json"
    if "gzip" in transport:
        bodies = [gzip.compress(body, 6) for body in bodies]
        headers["content_encoding"] = "gzip"

    def work(send):
        send_all(send, bodies)
        eventually(lambda: traced.totals()["spans"] == len(workload.spans), 120)

    with over_grpc(server.grpc_url, traced.headers) as by_grpc:
        by_http = lambda body: traced.post(body, **headers).raise_for_status()  # noqa: E731
        return len(workload.spans) / timed(work, by_grpc if transport == "gRPC" else by_http)


def disk_bytes(server):
    """Tables and indexes, without the write-ahead log."""
    sql = "SELECT pg_database_size(current_database())"
    if server.database_url.startswith("sqlite"):
        sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    with database_of(server) as database, database.read() as connection:
        return connection.exec_driver_sql(sql).scalar()


def memory_mb(server):
    """The proportional set size of the server's processes, which only Linux reports."""
    ids = subprocess.check_output(["pgrep", "-g", str(server.process.pid)], text=True).split()
    lines = [line for i in ids for line in Path(f"/proc/{i}/smaps_rollup").read_text().split("\n")]
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


def growing_session(server, traced, spans):
    """Seconds for a session that arrives a span at a time."""
    trace = Trace()
    root = trace.agent("growing", "Go.")
    for number in range(spans - 1):
        trace.tool("step", {"n": number}, "ok", root)
    workload = Workload(0)
    workload.spans = trace.spans
    return spans / ingest(server, traced, workload, "gRPC", 1)


def report(server, api, sessions, seed):
    large, small = Workload(sessions, seed=seed), Workload(max(sessions // 20, 1), seed=seed)
    medium = Workload(max(sessions // 4, 1), seed=seed)
    limit = transport_limit(large)
    size = sum(span.ByteSize() for span in large.spans) // len(large.spans)
    print(f"{len(large.spans):,} spans of {size:,} bytes; transport limit {limit:,.0f} spans/s")

    def row(name, workload, transport="gRPC", batch=512):
        rate = ingest(server, traced := new_agent(api), workload, transport, batch)
        print(f"{name:<42}{rate:>9,.0f} spans/s {rate / limit:>6.1%}")
        return traced

    empty = disk_bytes(server)
    traced = row("gRPC, 512 an export", large)
    print(f"disk: {(disk_bytes(server) - empty) / len(large.spans):,.0f} bytes a span")
    if Path("/proc/self/smaps_rollup").exists():
        print(f"memory: {memory_mb(server):.0f} MB")
    names = random.Random(seed).choices(large.session_ids, k=200)
    print(f"list 50 runs: {statistics.median(timed(traced.runs) for _ in names) * 1e3:.1f} ms")
    print(f"read one: {statistics.median(timed(traced.trajectory, n) for n in names) * 1e3:.1f} ms")

    row("gRPC, 64 an export", medium, batch=64)
    row("gRPC, 1 an export", small, batch=1)
    row("gRPC, GenAI attributes", Workload(sessions, "gen_ai", seed))
    row(
        "gRPC, 40 rounds a session",
        Workload(len(small.session_ids), seed=seed, rounds=(40, 41)),
        batch=64,
    )
    row("HTTP protobuf", large, "HTTP")
    row("HTTP protobuf, gzip", medium, "HTTP gzip")
    row("HTTP JSON", medium, "HTTP JSON")
    for spans in (1000, 10_000):
        seconds = growing_session(server, new_agent(api), spans)
        print(f"one session of {spans:,} spans, 1 an export: {seconds:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true", help="in a throwaway cluster")
    parser.add_argument("--sessions", type=int, default=6000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with ExitStack() as stack:
        url = stack.enter_context(running_cluster()).new_database() if options.postgresql else None
        began = time.perf_counter()
        server = stack.enter_context(
            Server(stack.enter_context(tempfile.TemporaryDirectory()), url)
        )
        api = stack.enter_context(server.login())
        new_agent(api).send(Workload(1).spans)
        print(f"cold start to the first accepted span: {time.perf_counter() - began:.1f} s")
        report(server, api, options.sessions, options.seed)


if __name__ == "__main__":
    main()
