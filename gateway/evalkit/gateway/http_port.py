"""Serves the application over HTTP."""

import signal
import socket

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send


def seen_at(public_url: str, app: ASGIApp) -> ASGIApp:
    """The application takes each request as made to `public_url`, whatever a proxy changed."""
    scheme, _, host = public_url.partition("://")

    async def rewritten(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            others = [header for header in scope["headers"] if header[0] != b"host"]
            scope["scheme"], scope["headers"] = scheme, [(b"host", host.encode()), *others]
        await app(scope, receive, send)

    return rewritten if public_url else app


class HttpPort:
    """From its creation, SIGINT and SIGTERM make `run` finish its requests and return."""

    def __init__(self, app: ASGIApp, grace: int, cert_file: str, key_file: str) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=grace,
            # Exporters send every 5 s, which is just when uvicorn would close their connection.
            timeout_keep_alive=75,
            ssl_certfile=cert_file or None,
            ssl_keyfile=key_file or None,
        )
        self._server = uvicorn.Server(config)
        # uvicorn raises the signal again once it has stopped, which must not end the process yet.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._server.handle_exit)

    def run(self, listener: socket.socket) -> None:
        self._server.run([listener])

    def stop(self) -> None:
        self._server.should_exit = True
