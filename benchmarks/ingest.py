"""Ingest until queryable, by transport, export size, convention and shape of session."""

import gzip
import multiprocessing
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import islice

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.common import Bench, timed
from benchmarks.copies import Copies
from benchmarks.exporting import SERVICE, over_grpc, send_all
from benchmarks.workload import Workload
from evalkit.collector.otlp import json_format
from evalkit.collector.otlp.records import read_spans, write
from tests.support.postgresql import free_port
from tests.support.recordings import RECORDINGS
from tests.support.server import eventually
from tests.support.spans import Trace, export_of

CONVENTIONS = {
    "OpenInference": "langgraph_oi-multiturn",
    "GenAI": "pydantic_ai-multiturn",
    "OpenLLMetry": "openllmetry-multiturn",
    "Vercel AI": "vercel_ai7-multiturn",
    "Google ADK": "adk-multiturn",
    "Haystack": "haystack-multiturn",
    "Langfuse": "langfuse-multiturn",
    "LangSmith": "langsmith-multiturn",
    "MLflow": "mlflow-multiturn",
}
EXPORTERS = 200


def discard(port):
    server = grpc.server(ThreadPoolExecutor(8), options=[("grpc.max_receive_message_length", -1)])
    handlers = {"Export": grpc.unary_unary_rpc_method_handler(lambda body, context: b"")}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, handlers)])
    server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    server.wait_for_termination()


def transport_limit(bodies, spans):
    """Spans a second that a Python gRPC server takes when it only throws them away."""
    port = free_port()
    process = multiprocessing.get_context("spawn").Process(target=discard, args=(port,))
    process.start()
    try:
        with over_grpc(f"127.0.0.1:{port}", {}) as send:
            return spans / statistics.median(timed(send_all, send, bodies) for _ in range(5))
    finally:
        process.kill()


class Rows:
    """The clock runs from the first export until the usage totals hold every span."""

    def __init__(self, bench):
        self._bench = bench

    def one_sender(self, name, make):
        """`make` gives the exports and their number of spans. `name` says how they are sent."""
        if not self._bench.wants(name):
            return
        (bodies, spans), traced, headers = make(), self._bench.agent(), {}
        size = sum(map(len, bodies))
        if "JSON" in name:
            parsed = map(ExportTraceServiceRequest.FromString, bodies)
            bodies = list(map(json_format.from_protobuf, parsed))
            headers["content_type"] = "application/json"
        if "gzip" in name:
            bodies = [gzip.compress(body, 6) for body in bodies]
            headers["content_encoding"] = "gzip"

        def by_http(body):
            traced.post(body, **headers).raise_for_status()

        with over_grpc(self._bench.server.grpc_url, traced.headers) as by_grpc:
            send = by_http if "HTTP" in name else by_grpc
            self._time(name, lambda: send_all(send, bodies), [traced], spans, size)

    def many_senders(self, name, workload, agents):
        """Each has its own connection and sessions, and sends again when it is refused."""
        if not self._bench.wants(name):
            return
        agents, by_sender = [self._bench.agent() for _ in range(agents)], {}
        for span in workload().spans:
            by_sender.setdefault(int.from_bytes(span.trace_id) % EXPORTERS, []).append(span)

        def export(send, bodies):
            while bodies:
                with suppress(grpc.RpcError):
                    send(bodies[0])
                    del bodies[0]
                    continue
                time.sleep(1)

        with ExitStack() as stack, ThreadPoolExecutor(EXPORTERS) as pool:
            url, senders, shares = self._bench.server.grpc_url, [], []
            for number, spans in by_sender.items():
                headers = agents[number % len(agents)].headers
                senders.append(stack.enter_context(over_grpc(url, headers)))
                shares.append([export_of(spans[n : n + 64]) for n in range(0, len(spans), 64)])
            size = sum(len(body) for bodies in shares for body in bodies)
            spans = sum(map(len, by_sender.values()))
            self._time(name, lambda: list(pool.map(export, senders, shares)), agents, spans, size)

    def _time(self, name, send, agents, spans, size):
        def work():
            send()
            eventually(lambda: sum(each.totals()["spans"] for each in agents) == spans, 300)

        # What the last row left to do in the background is not this one's.
        eventually(lambda: self._bench.share_of_a_core(0.6) < 0.05, 600)
        seconds = timed(work)
        rate = f"{spans / seconds:>9,.0f} spans a second{size / seconds / 1e6:>7,.1f} MB"
        print(f"{name:<52}{rate}  ({spans:,} spans of {size // spans:,} bytes)", flush=True)


def exports(workload, size=512):
    return workload.exports(size), len(workload.spans)


def recorded(name, spans):
    [recording] = [each for each in RECORDINGS if each.name == name]
    copies = Copies([b"".join(recording.single_spans())], recording.run_id)
    count, each = max(spans // copies.spans, 1), 512 // copies.spans
    made = [body for body, _ in islice(copies, count)]
    batches = (read_spans(b"".join(made[n : n + each])) for n in range(0, count, each))
    # An exporter names each resource and scope once.
    bodies = [write(sorted(batch, key=lambda span: span.origin)) for batch in batches]
    return bodies, count * copies.spans


def long_session(spans, size):
    trace = Trace()
    root = trace.agent("long", "Go.")
    for number in range(spans - 1):
        trace.tool("step", {"n": number}, "ok", root)
    ended = [*trace.spans[1:], root]
    return [export_of(ended[start : start + size]) for start in range(0, spans, size)], spans


def main():
    with Bench(__doc__) as bench:
        rows, seed = Rows(bench), bench.options.seed

        def usual(sessions, size=512, **shape):
            return lambda: exports(Workload(bench.scaled(sessions), seed=seed, **shape), size)

        if bench.wants("the transport limit"):
            print(f"the transport limit: {transport_limit(*usual(6000)()):,.0f} spans a second")
        for transport in ("gRPC", "HTTP protobuf"):
            for size, sessions in ((512, 6000), (64, 3000), (1, 300)):
                rows.one_sender(f"{transport}, {size} an export", usual(sessions, size))
        for form in ("protobuf and gzip", "JSON", "JSON and gzip"):
            rows.one_sender(f"HTTP {form}", usual(2000))
        for convention, name in CONVENTIONS.items():
            spans = bench.scaled(20_000)
            rows.one_sender(f"a recording in {convention}", lambda: recorded(name, spans))  # noqa: B023
        for size in (512, 64):
            rows.one_sender(
                f"chats of 40 rounds, {size} an export", usual(80, size, rounds=(40, 41))
            )
        rows.one_sender(
            "megabyte attributes, 8 an export", usual(20, 8, rounds=(1, 2), words=260_000)
        )
        for size in (512, 1):
            name = f"one session of {bench.scaled(10_000):,} spans, {size} an export"
            rows.one_sender(name, lambda: long_session(bench.scaled(10_000), size))  # noqa: B023
        for agents in (1, EXPORTERS):
            name = f"{EXPORTERS} exporters to {agents} agents, 64 an export"
            rows.many_senders(name, lambda: Workload(bench.scaled(6000), seed=seed), agents)


if __name__ == "__main__":
    main()
