"""Runs the whole server until it is told to stop."""

import logging
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import uvicorn

from evalkit.domain.errors import Unavailable
from evalkit.gateway.app import create_app
from evalkit.rpc.host import Host
from evalkit.server.services import build_services
from evalkit.server.settings import Settings
from evalkit.services.callers import authenticate
from evalkit.services.identity import ensure_admin
from evalkit.storage.database import Database
from evalkit.storage.migrate import migrate

GRACE_SECONDS = 15


@dataclass(frozen=True)
class Started:
    url: str
    grpc_url: str
    admin_password: str | None
    """Only when it was made up on this start."""


def serve(settings: Settings, on_start: Callable[[Started], None]) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(settings))
        database = Database.open(settings.database_url)
        stack.callback(database.close)
        migrate(database)
        services = build_services(settings, database)
        host = Host(services, partial(authenticate, database), settings.internal_secret)
        stack.callback(host.stop, GRACE_SECONDS)
        addresses = {service.full_name: host.address for service in services}
        app = create_app(addresses, settings.internal_secret)
        gateway = uvicorn.Server(
            uvicorn.Config(
                app, log_config=None, access_log=False, timeout_graceful_shutdown=GRACE_SECONDS
            )
        )
        # uvicorn raises the signal again once it has stopped, which must not end the process yet.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, gateway.handle_exit)
        url = f"http://{settings.address(listener.getsockname()[1])}"
        on_start(Started(url, "", ensure_admin(database, settings.admin_password)))
        gateway.run([listener])


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.http_port), family=family)
    except OSError as error:
        raise Unavailable(
            f"cannot listen on {settings.address(settings.http_port)}: {error.strerror}; "
            "stop what is using it, or choose another port with --http-port"
        ) from error
