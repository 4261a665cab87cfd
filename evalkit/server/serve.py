"""Runs the server's parts until it is told to stop. Each part imports only what it needs."""

import gc
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from evalkit.domain.errors import NotFound, Unavailable
from evalkit.server.collector_process import CollectorProcess
from evalkit.server.logs import configure_logging
from evalkit.server.settings import COLLECTOR, GATEWAY, GRACE_SECONDS, SERVICES, Settings, address

if TYPE_CHECKING:
    from evalkit.gateway.http_port import HttpPort
    from evalkit.storage.database import Database


@dataclass
class Started:
    """A part that is not run here has no address."""

    url: str | None = None
    grpc_url: str | None = None
    public_url: str | None = None
    monitoring_url: str | None = None
    internal: dict[str, str] = field(default_factory=dict)
    """Where other machines' gateways find each part."""
    admin_password: str | None = None
    """Only when it was made up on this start."""


def serve(settings: Settings, on_start: Callable[[Started], None]) -> None:
    """On a signal the gateway drains first, then the collector, then the services."""
    configure_logging(settings)
    with ExitStack() as stack:
        _Server(settings, stack).run(on_start)


class _Server:
    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        self._settings, self._stack = settings, stack
        self._started = Started(public_url=settings.public_url or None)
        self._hosts = {SERVICES: settings.services, COLLECTOR: settings.collectors}
        self._database: Database | None = None
        # Launched before anything slow is imported, so that the two processes load side by side.
        self._collector = CollectorProcess() if COLLECTOR in settings.parts else None
        if self._collector:
            stack.callback(self._collector.stop)

    def run(self, on_start: Callable[[Started], None]) -> None:
        settings = self._settings
        if GATEWAY in settings.parts:
            listener = self._listen(settings.host, settings.http_port, "--http-port")
            self._settings = settings = replace(settings, http_port=listener.getsockname()[1])
            self._started.url = settings.url(settings.http_port)
        if settings.parts != [GATEWAY]:
            self._start_stateful_parts()
        gateway = self._gateway() if GATEWAY in settings.parts else _Idle()
        if self._collector:
            self._collector.when_ended(gateway.stop)
        if settings.monitoring_port is not None:
            self._start_monitoring(settings.monitoring_port)
        # With the defaults, collecting takes half the time of a large sync or listing.
        gc.freeze()
        gc.set_threshold(50_000)
        if self._database and SERVICES in settings.parts:
            from evalkit.services.identity import ensure_admin

            # Last, since a password that is made up must not be lost to a failed start.
            self._started.admin_password = ensure_admin(self._database, settings.admin_password)
        on_start(self._started)
        if isinstance(gateway, _Idle):
            gateway.wait()
        else:
            gateway.run(listener)
        if self._collector and self._collector.ended:
            raise Unavailable(
                "the collector's process ended, so the server stopped; start it again"
            )

    def _start_stateful_parts(self) -> None:
        settings = self._settings
        self._database = database = self._open_storage()
        if SERVICES in settings.parts:
            from evalkit.server.links import start_host
            from evalkit.server.services import build_services

            host = start_host(settings, database, build_services(settings, database), SERVICES)
            self._stack.callback(host.stop, GRACE_SECONDS)
            self._note_host(SERVICES, host.address)
        if self._collector:
            private, grpc_port = self._collector.start(settings)
            self._stack.callback(self._collector.stop)
            self._note_host(COLLECTOR, private)
            self._started.grpc_url = settings.url(grpc_port)

    def _open_storage(self) -> "Database":
        from evalkit.storage.blobs import Blobs
        from evalkit.storage.database import Database
        from evalkit.storage.migrate import migrate

        database = Database.open(self._settings.database_url, self._settings.blob_url)
        self._stack.callback(database.close)
        with explained("the database", "EVALKIT_DATABASE_URL"):
            migrate(database)
        if self._settings.blob_url.startswith("s3://"):
            with explained("blob storage", "EVALKIT_BLOB_URL and the AWS_ variables"):
                Blobs(self._settings.blob_url).put("write-check", b"")
        return database

    def _note_host(self, part: str, its_address: str) -> None:
        self._hosts[part] = [its_address]
        if self._settings.split:
            self._started.internal[part] = its_address

    def _gateway(self) -> "HttpPort":
        from evalkit.gateway.app import create_app
        from evalkit.gateway.http_port import HttpPort, seen_at
        from evalkit.rpc.catalog import all_methods
        from evalkit.server.links import internal_tls

        settings, addresses = self._settings, {}
        for service in {method.containing_service for method in all_methods()}:
            part = COLLECTOR if service.file.name.endswith("/collector.proto") else SERVICES
            addresses[service.full_name] = ",".join(self._hosts[part])
        api = create_app(
            addresses, settings.internal_secret, settings.mcp_oauth, internal_tls(settings)
        )
        app = seen_at(settings.public_url, api)
        if settings.monitoring_port is not None or settings.log_level == "info":
            from evalkit.server.metrics import watch_requests

            app = watch_requests(app, api.routes)
        return HttpPort(app, GRACE_SECONDS, settings.cert_file, settings.key_file)

    def _start_monitoring(self, port: int) -> None:
        from evalkit.server.monitoring import Monitoring

        host = self._settings.monitoring_host
        listener = self._listen(host, port, "EVALKIT_MONITORING_PORT")
        self._stack.callback(Monitoring(listener, self._database, self._collector).stop)
        self._started.monitoring_url = f"http://{address(host, listener.getsockname()[1])}"

    def _listen(self, host: str, port: int, setting: str) -> socket.socket:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            return self._stack.enter_context(socket.create_server((host, port), family=family))
        except OSError as error:
            raise Unavailable(
                f"cannot listen on {address(host, port)}: {error.strerror}; "
                f"stop what is using it, or choose another port with {setting}"
            ) from error


class _Idle:
    """Where there is no gateway, the main thread only waits for a signal."""

    def __init__(self) -> None:
        self._stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.stop())

    def stop(self) -> None:
        self._stopping.set()

    def wait(self) -> None:
        self._stopping.wait()


@contextmanager
def explained(store: str, setting: str) -> Iterator[None]:
    """API callers are spared the cause of a storage fault, but the deployer needs it."""
    from sqlalchemy.exc import DBAPIError

    try:
        yield
    except (Unavailable, NotFound, DBAPIError) as error:
        fault = error.__cause__ or error.__context__ or error
        cause = str(getattr(fault, "orig", fault)).partition("\n")[0]
        raise Unavailable(f"cannot use {store}: {cause}; check {setting}") from None
