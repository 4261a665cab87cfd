"""The collector's process. Its input is its settings, then a line for each reading of its metrics.

It runs until that input ends.
"""

import gc
import json
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path


def main() -> None:
    # A terminal and systemd signal every process, but the parent must drain the gateway first.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    import grpc

    from evalkit.collector.agent_mappings import AgentMappings
    from evalkit.collector.ingest.admission import THREADS
    from evalkit.collector.ingest.assembler import Assembler
    from evalkit.collector.ingest.gatherer import Gatherer
    from evalkit.collector.ingest.grpc_port import GrpcPort
    from evalkit.collector.ingest.packers import Packers
    from evalkit.collector.ingest.receiver import CollectorService
    from evalkit.collector.ingest.refusals import Refusals
    from evalkit.collector.ingest.upkeep import Upkeep
    from evalkit.collector.mapping.engine import prepare_default_mapping
    from evalkit.domain.errors import EvalkitError
    from evalkit.rpc.v1 import collector_pb2
    from evalkit.server.links import start_host
    from evalkit.server.logs import configure_logging
    from evalkit.server.settings import COLLECTOR, GRACE_SECONDS, Settings
    from evalkit.services.prices import load_public_prices
    from evalkit.storage.database import Database

    load_public_prices()
    prepare_default_mapping()
    if not (line := sys.stdin.readline()):
        return
    settings = Settings(**json.loads(line))
    configure_logging(settings)
    with ExitStack() as stack:
        database = Database.open(settings.database_url, settings.blob_url)
        stack.callback(database.close)
        mappings, refusals = AgentMappings(), Refusals(database)
        assembler = Assembler(database, mappings)
        stack.callback(Upkeep(database, assembler, refusals).stop)
        if settings.move_spans_after:
            from evalkit.collector.payloads import Mover

            stack.callback(Mover(database, settings.move_spans_after).stop)
        packers = Packers()
        stack.callback(packers.stop)
        gatherer = Gatherer(database, mappings, packers, assembler)
        stack.callback(gatherer.stop)
        rate = settings.agent_spans_per_second
        collector = CollectorService(
            database, mappings, assembler, refusals, packers, gatherer, rate
        )
        read_metrics: Callable[[], str] = str
        if settings.monitoring_port is not None:
            from evalkit.server.metrics import watch_collector

            read_metrics = watch_collector(collector, database)
        services = {collector_pb2.DESCRIPTOR.services_by_name["CollectorService"]: collector}
        tls = None
        if settings.cert_file:
            pair = Path(settings.key_file).read_bytes(), Path(settings.cert_file).read_bytes()
            tls = grpc.ssl_server_credentials([pair])
        try:
            host = start_host(settings, database, services, COLLECTOR, THREADS)
            stack.callback(host.stop, GRACE_SECONDS)
            public = GrpcPort(collector, settings.address(settings.grpc_port), tls)
        except EvalkitError as error:
            print(json.dumps({"error": str(error)}), flush=True)
            return
        stack.callback(public.stop, GRACE_SECONDS)
        # An export makes thousands of short-lived objects and hardly a cycle.
        gc.freeze()
        gc.set_threshold(50_000)
        print(json.dumps({"address": host.address, "port": public.port}), flush=True)
        for _ in sys.stdin:
            print(json.dumps(read_metrics()), flush=True)


if __name__ == "__main__":
    main()
