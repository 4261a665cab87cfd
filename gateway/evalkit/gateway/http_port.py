"""Serves the application over HTTP."""

import signal
import socket

import uvicorn
from starlette.types import ASGIApp


class HttpPort:
    """From its creation, SIGINT and SIGTERM make `run` finish its requests and return."""

    def __init__(self, app: ASGIApp, grace: int) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=grace,
            # Exporters send every 5 s, which is just when uvicorn would close their connection.
            timeout_keep_alive=75,
        )
        self._server = uvicorn.Server(config)
        # uvicorn raises the signal again once it has stopped, which must not end the process yet.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._server.handle_exit)

    def run(self, listener: socket.socket) -> None:
        self._server.run([listener])

    def stop(self) -> None:
        self._server.should_exit = True
