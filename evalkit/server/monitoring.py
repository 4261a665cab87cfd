"""The port for Prometheus and for probes. It takes no login, so it is never the public one."""

import socket
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TYPE_CHECKING, Any

from prometheus_client import generate_latest

from evalkit.domain.errors import Unavailable
from evalkit.server.collector_process import CollectorProcess

if TYPE_CHECKING:
    from evalkit.storage.database import Database


class Monitoring:
    """It has its own threads, and so answers while the parts are overloaded."""

    def __init__(
        self,
        listener: socket.socket,
        database: "Database | None",
        collector: CollectorProcess | None,
    ) -> None:
        self._database, self._collector = database, collector
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            timeout = 10

            def do_GET(self) -> None:
                status, text = answer(self.path.partition("?")[0])
                self.send_response(status)
                self.send_header("content-type", "text/plain; version=0.0.4; charset=utf-8")
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, format: str, *args: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("", 0), Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket = listener
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self) -> None:
        self._server.shutdown()

    def _answer(self, path: str) -> tuple[HTTPStatus, str]:
        if path == "/metrics":
            collector = self._collector.metrics() if self._collector else ""
            return HTTPStatus.OK, generate_latest().decode() + collector
        if path == "/ready":
            return self._readiness()
        if path == "/live":
            return HTTPStatus.OK, "live\n"
        return HTTPStatus.NOT_FOUND, "this port serves /metrics, /ready and /live\n"

    def _readiness(self) -> tuple[HTTPStatus, str]:
        try:
            if self._database:
                with self._database.read() as connection:
                    connection.exec_driver_sql("SELECT 1")
        except Unavailable as error:
            return HTTPStatus.SERVICE_UNAVAILABLE, f"{error}\n"
        return HTTPStatus.OK, "ready\n"
