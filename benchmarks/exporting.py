"""Sends exports as fast as they are taken."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

SERVICE = "opentelemetry.proto.collector.trace.v1.TraceService"
IN_FLIGHT = 4


@contextmanager
def grpc_call(url):
    """The call `Export`, on a connection of its own."""
    options = [("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(url.removeprefix("http://"), options) as channel:
        grpc.channel_ready_future(channel).result(30)
        yield channel.unary_unary(f"/{SERVICE}/Export")


@contextmanager
def over_grpc(url, headers):
    with grpc_call(url) as export:
        metadata = list(headers.items())
        yield lambda body: export(body, metadata=metadata)


def send_all(send, bodies):
    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        list(pool.map(send, bodies))
