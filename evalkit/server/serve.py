"""Runs the whole server until it is told to stop."""

import gc
import socket
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from evalkit.domain.errors import Unavailable
from evalkit.server.collector_process import CollectorProcess
from evalkit.server.settings import GRACE_SECONDS, Settings, configure_logging


@dataclass(frozen=True)
class Started:
    url: str
    grpc_url: str
    admin_password: str | None
    """Only when it was made up on this start."""


def serve(settings: Settings, on_start: Callable[[Started], None]) -> None:
    """On a signal the gateway drains first, then the collector, then the services."""
    configure_logging()
    with ExitStack() as stack:
        collector = CollectorProcess()
        stack.callback(collector.stop)
        # Imported only now, so that the two processes load side by side.
        from evalkit.gateway.app import create_app
        from evalkit.gateway.http_port import HttpPort
        from evalkit.rpc.host import Host
        from evalkit.rpc.v1 import collector_pb2
        from evalkit.server.services import build_services
        from evalkit.services.callers import authenticate
        from evalkit.services.identity import ensure_admin
        from evalkit.storage.database import Database
        from evalkit.storage.migrate import migrate

        listener = stack.enter_context(_listen(settings))
        database = Database.open(settings.database_url)
        stack.callback(database.close)
        migrate(database)
        services = build_services(settings, database)
        host = Host(services, partial(authenticate, database), settings.internal_secret)
        stack.callback(host.stop, GRACE_SECONDS)
        collector_address, grpc_port = collector.start(settings)
        stack.callback(collector.stop)

        addresses = {service.full_name: host.address for service in services}
        for service in collector_pb2.DESCRIPTOR.services_by_name.values():
            addresses[service.full_name] = collector_address
        app = create_app(addresses, settings.internal_secret, settings.mcp_oauth)
        gateway = HttpPort(app, GRACE_SECONDS)
        collector.when_ended(gateway.stop)
        # With the defaults, collecting takes half the time of a large sync or listing.
        gc.freeze()
        gc.set_threshold(50_000)
        on_start(
            Started(
                url=f"http://{settings.address(listener.getsockname()[1])}",
                grpc_url=f"http://{settings.address(grpc_port)}",
                admin_password=ensure_admin(database, settings.admin_password),
            )
        )
        gateway.run(listener)
        if collector.ended:
            raise Unavailable(
                "the collector's process ended, so the server stopped; start it again"
            )


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.http_port), family=family)
    except OSError as error:
        raise Unavailable(
            f"cannot listen on {settings.address(settings.http_port)}: {error.strerror}; "
            "stop what is using it, or choose another port with --http-port"
        ) from error
