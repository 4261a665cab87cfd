"""Serves the application over HTTP."""

import asyncio
import signal
import socket
from contextlib import suppress
from types import FrameType

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_HEAD_BYTES = 256 << 10


def seen_at(public_url: str, app: ASGIApp) -> ASGIApp:
    """The application takes each request as made to `public_url`, whatever a proxy changed."""
    scheme, _, host = public_url.partition("://")

    async def rewritten(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            others = [header for header in scope["headers"] if header[0] != b"host"]
            scope["scheme"], scope["headers"] = scheme, [(b"host", host.encode()), *others]
        await app(scope, receive, send)

    return rewritten if public_url else app


class _Server(uvicorn.Server):
    """uvicorn's own wakes ten times a second to see whether to stop. This one is told."""

    _waking: asyncio.Future[None] | None = None

    async def main_loop(self) -> None:
        self._waking = asyncio.get_running_loop().create_future()
        while not await self.on_tick(0):  # It renews the Date header.
            await asyncio.wait([self._waking], timeout=1)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        self.stop()

    def stop(self) -> None:
        self.should_exit = True
        if self._waking:
            with suppress(RuntimeError):  # The loop has closed.
                self._waking.get_loop().call_soon_threadsafe(self._waking.cancel)


class _BoundedHead(HttpToolsProtocol):
    """uvicorn keeps a request's address, headers and trailers however long they grow."""

    _unread = 0
    """Bytes received since the last that were handed to the application."""

    def data_received(self, data: bytes | memoryview) -> None:
        self._unread += len(data)
        super().data_received(data)
        if self._unread > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(
                f"a request's address and headers may have {_MAX_HEAD_BYTES >> 10} KiB at most"
            )

    def on_headers_complete(self) -> None:
        self._unread = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unread = 0
        super().on_body(body)


class HttpPort:
    """From its creation, SIGINT and SIGTERM make `run` finish its requests and return."""

    def __init__(self, app: ASGIApp, grace: int, cert_file: str, key_file: str) -> None:
        config = uvicorn.Config(
            app,
            http=_BoundedHead,
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=grace,
            # Exporters send every 5 s, which is just when uvicorn would close their connection.
            timeout_keep_alive=75,
            ssl_certfile=cert_file or None,
            ssl_keyfile=key_file or None,
        )
        self._server = _Server(config)
        # uvicorn raises the signal again once it has stopped, which must not end the process yet.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._server.handle_exit)

    def run(self, listener: socket.socket) -> None:
        self._server.run([listener])

    def stop(self) -> None:
        self._server.stop()
