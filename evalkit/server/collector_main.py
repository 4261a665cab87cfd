"""The collector's process: reads its settings from standard input, and runs until that ends."""

import gc
import json
import signal
import sys
from contextlib import ExitStack
from functools import partial


def main() -> None:
    # A terminal and systemd signal every process, but the parent must drain the gateway first.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    from evalkit.collector.agent_mappings import AgentMappings
    from evalkit.collector.ingest.admission import THREADS
    from evalkit.collector.ingest.assembler import Assembler
    from evalkit.collector.ingest.grpc_port import GrpcPort
    from evalkit.collector.ingest.packers import Packers
    from evalkit.collector.ingest.receiver import CollectorService
    from evalkit.collector.ingest.refusals import Refusals
    from evalkit.collector.ingest.upkeep import Upkeep
    from evalkit.domain.errors import EvalkitError
    from evalkit.rpc.host import Host
    from evalkit.rpc.v1 import collector_pb2
    from evalkit.server.settings import GRACE_SECONDS, Settings, configure_logging
    from evalkit.services.callers import authenticate
    from evalkit.services.prices import load_public_prices
    from evalkit.storage.database import Database

    load_public_prices()
    if not (line := sys.stdin.readline()):
        return
    settings = Settings(**json.loads(line))
    configure_logging()
    with ExitStack() as stack:
        database = Database.open(settings.database_url)
        stack.callback(database.close)
        mappings, refusals = AgentMappings(), Refusals(database)
        assembler = Assembler(database, mappings)
        stack.callback(Upkeep(database, assembler, refusals).stop)
        packers = Packers()
        stack.callback(packers.stop)
        collector = CollectorService(database, mappings, assembler, refusals, packers)
        services = {collector_pb2.DESCRIPTOR.services_by_name["CollectorService"]: collector}
        host = Host(services, partial(authenticate, database), settings.internal_secret, THREADS)
        stack.callback(host.stop, GRACE_SECONDS)
        try:
            public = GrpcPort(collector, settings.address(settings.grpc_port))
        except EvalkitError as error:
            print(json.dumps({"error": str(error)}), flush=True)
            return
        stack.callback(public.stop, GRACE_SECONDS)
        # An export makes thousands of short-lived objects and hardly a cycle.
        gc.freeze()
        gc.set_threshold(50_000)
        print(json.dumps({"address": host.address, "port": public.port}), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
