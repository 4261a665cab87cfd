"""HTTP to a harness: bounded in time and size, retried where that is safe, and never redirected."""

import asyncio
import random
import ssl
import time
import urllib.request
from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from typing import IO, Any, TypeVar
from urllib.parse import urlencode, urlsplit

from evalkit.client.light_httpx import httpx
from evalkit.domain.errors import Unavailable
from evalkit.domain.terminal import one_line
from evalkit.domain.version import VERSION
from evalkit.evaluators.endpoint import asked_wait

T = TypeVar("T")

_CONNECT = {"timeout": {"connect": 10.0}}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0


class Fault(Unavailable):
    """The harness did not do as the contract says. The message names the call and the cause."""

    def __init__(
        self,
        message: str,
        *,
        answered: int = 0,
        passing: bool = False,
        untouched: bool = False,
        wait: float | None = None,
    ) -> None:
        super().__init__(message)
        self.answered = answered
        """The HTTP status, if that was the fault."""
        self.passing = passing
        """The same call may succeed later."""
        self.untouched = untouched
        """The harness has certainly not acted on the call."""
        self.wait = wait
        """Seconds that it asked us to wait."""


async def retried(
    call: Callable[[], Awaitable[T]],
    patience: float,
    again: Callable[[Fault], bool] = lambda fault: fault.passing,
) -> T:
    """Try for up to `patience` seconds, and then raise the last fault."""
    deadline, pause = time.monotonic() + patience, _FIRST_PAUSE
    while True:
        try:
            return await call()
        except Fault as fault:
            wait = max(fault.wait or 0, pause * random.uniform(0.5, 1))
            if not again(fault) or time.monotonic() + wait > deadline:
                raise
        await asyncio.sleep(wait)
        pause = min(pause * 2, _LONGEST_PAUSE)


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class Transport:
    """For one event loop. Each call under way has a connection of its own, since the cost of a
    call through httpx's shared pool grows with the square of the pool's size.
    """

    def __init__(self, url: str, key: str | None) -> None:
        parts = urlsplit(url)
        self.url = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"
        self._query, self._key = parts.query, key or ""
        # A compressed body could be a thousand times the size that was checked.
        self._headers = {"user-agent": f"evalkit/{VERSION}", "accept-encoding": "identity"}
        self._headers |= {"x-api-key": key} if key else {}
        proxies = {} if urllib.request.proxy_bypass(parts.netloc) else urllib.request.getproxies()
        self._proxy = proxies.get(parts.scheme)
        # Loading the certificate store is slow, and plain HTTP never uses it.
        secure = parts.scheme == "https"
        self._tls = _certificates() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._idle: list[httpx.AsyncHTTPTransport] = []

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def named(self, method: str, route: str) -> str:
        return f"{method} {self.url}{one_line(route, 200)}"

    def quoted(self, body: bytes) -> str:
        """What others may read of a reply."""
        return one_line(self.without_key(body[:20_000].decode(errors="replace")), 200) or "no body"

    def without_key(self, error: str) -> str:
        """Some harnesses repeat the request's headers in their errors."""
        return error.replace(self._key, "[key]") if self._key else error

    async def call(
        self,
        method: str,
        route: str,
        sink: IO[bytes],
        *,
        limit: int,
        seconds: float,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        **content: Any,
    ) -> None:
        """Write a successful reply's body to `sink`, in place of what it held, or raise `Fault`."""
        call = self.named(method, route)
        sink.seek(0)
        sink.truncate()
        asked = "&".join(filter(None, (self._query, urlencode(query or {}))))
        lane = self._idle.pop() if self._idle else self._new_lane()
        try:
            request = httpx.Request(
                method,
                self.url + route + (asked and f"?{asked}"),
                headers={**self._headers, **(headers or {})},
                extensions=_CONNECT,
                **content,
            )
            async with asyncio.timeout(seconds):
                reply = await lane.handle_async_request(request)
                try:
                    await self._receive(call, reply, sink, limit)
                finally:
                    await reply.aclose()
        except TimeoutError:
            raise Fault(
                f"{call} did not answer in full within {seconds:g} s", passing=True
            ) from None
        except httpx.InvalidURL as error:
            raise Fault(f"{call} cannot be sent: {error}", untouched=True) from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            message = f"{call} cannot connect ({_cause(error)}); check that the harness is running"
            raise Fault(message, passing=True, untouched=True) from None
        except (httpx.HTTPError, ssl.SSLError) as error:
            raise Fault(f"{call} lost its connection ({_cause(error)})", passing=True) from None
        finally:
            self._idle.append(lane)

    def _new_lane(self) -> httpx.AsyncHTTPTransport:
        # Servers close idle connections from 2 s on, and a POST that crosses that has no result.
        limits = httpx.Limits(keepalive_expiry=1.5)
        return httpx.AsyncHTTPTransport(verify=self._tls, proxy=self._proxy, limits=limits)

    async def _receive(self, call: str, reply: httpx.Response, sink: IO[bytes], limit: int) -> None:
        if not reply.is_success:
            raise self._refusal(call, reply, await anext(reply.aiter_raw(), b""))
        if (encoding := reply.headers.get("content-encoding", "identity")) != "identity":
            raise Fault(f"{call} answered in {one_line(encoding)}, though it was asked not to")
        too_large = Fault(f"{call} answered with more than the limit of {limit >> 20} MiB")
        if int(reply.headers.get("content-length", 0)) > limit:
            raise too_large
        async for chunk in reply.aiter_raw():
            if sink.tell() + len(chunk) > limit:
                raise too_large
            sink.write(chunk)

    def _refusal(self, call: str, reply: httpx.Response, body: bytes) -> Fault:
        status, wait = reply.status_code, asked_wait(reply.headers)
        message = f"{call} answered {status}: {self.quoted(body)}"
        if 300 <= status < 400:
            target = self.quoted(reply.headers.get("location", "").encode())
            message = f"{call} redirects to {target}, and is not followed; give the final URL"
        elif status in (401, 403):
            message += "; check the agent's key" if self._key else "; the agent has no key"
        return Fault(
            message,
            answered=status,
            passing=status in (408, 429) or (status >= 500 and status != 501),
            # A proxy may give a bare 503 after it has passed the call on.
            untouched=status < 500 or (status == 503 and wait is not None),
            wait=wait,
        )


def _cause(error: Exception) -> str:
    return one_line(str(error), 200) or type(error).__name__
