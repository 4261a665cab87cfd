"""POSTing JSON to a judge or a remote evaluator: bounded, retried, and never redirected."""

import asyncio
import math
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from evalkit.domain.errors import Invalid, Unavailable
from evalkit.domain.terminal import one_line

if TYPE_CHECKING:
    from ssl import SSLContext

ATTEMPTS = 5
FIRST_WAIT = 0.5
LONGEST_WAIT = 120
MAX_REPLY_BYTES = 4 * 2**20


class Reply(NamedTuple):
    status: int
    text: str
    headers: Mapping[str, str]

    def __str__(self) -> str:
        return f"answered {self.status}: {one_line(self.text, 300) or 'no body'}"

    @property
    def is_too_long(self) -> bool:
        """The request did not fit the model's context. Servers have no common code for that."""
        signs = (
            "context_length",
            "context length",
            "context size",
            "context_size",
            "context window",
        )
        text = self.text.lower()
        worded = "prompt is too long" in text or any(sign in text for sign in signs)
        return self.status == 413 or (self.status in (400, 422, 500) and worded)


@cache
def _trusted() -> "SSLContext":
    """Loading the certificates takes far longer than all the rest of making a scorer."""
    import httpx

    return httpx.create_ssl_context()


class Endpoint:
    """One limit on concurrency and one cool-down, shared by all callers on one event loop."""

    def __init__(
        self, noun: str, url: str, headers: dict[str, str], *, concurrency: int, timeout: float
    ) -> None:
        import httpx  # Slow to import, and most runs call nobody.

        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise Invalid(f"the key of {noun} holds characters that no key has; copy it again")
        self._noun = f"{noun} at {url}"
        self._url = url
        self._secrets = [value.removeprefix("Bearer ") for value in headers.values()]
        self._timeout = timeout
        self._slots = asyncio.Semaphore(concurrency)
        self._resume_at = 0.0
        self._is_down = False
        self._refusal = ""
        self._http = httpx.AsyncClient(
            headers=headers | {"content-type": "application/json"},
            timeout=httpx.Timeout(None, connect=10),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=concurrency),
            verify=False if url.lower().startswith("http:") else _trusted(),
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def post(self, body: bytes) -> Reply:
        """Return a success, or a refusal of this body alone. Raise Unavailable for the rest."""
        async with self._slots:
            # Once a call has used up its retries, the rest try once each until one gets through.
            attempts = 1 if self._is_down else ATTEMPTS
            for attempt in range(1, attempts + 1):
                await self._cool_down()
                reply = await self._send(body)
                if isinstance(reply, Reply) and not self._is_passing_fault(reply):
                    self._is_down = False
                    return reply
                asked = asked_wait(reply.headers) if isinstance(reply, Reply) else None
                if asked is not None and asked > LONGEST_WAIT:
                    self._refuse(f"asks for a wait of {asked:.0f} s, and {reply}")
                backoff = FIRST_WAIT * 2 ** (attempt - 1) * random.uniform(0.75, 1)
                if asked is not None:
                    self._resume_at = max(self._resume_at, time.monotonic() + asked)
                elif attempt < attempts:
                    await asyncio.sleep(backoff)
            self._is_down = asked is None and not (isinstance(reply, Reply) and reply.status == 429)
            raise Unavailable(f"{self._noun} {reply}")

    async def _cool_down(self) -> None:
        while (wait := self._resume_at - time.monotonic()) > 0:
            await asyncio.sleep(wait * random.uniform(1, 1.1))
        if self._refusal:
            raise Unavailable(self._refusal)

    def _refuse(self, why: str) -> None:
        """No later call could do better, so none is sent."""
        self._refusal = f"{self._noun} {why}"
        raise Unavailable(self._refusal)

    def _is_passing_fault(self, reply: Reply) -> bool:
        if reply.status in (401, 403):
            self._refuse(f"{reply}; check its key")
        if reply.status == 404 or (reply.status == 429 and "insufficient_quota" in reply.text):
            self._refuse(str(reply))
        if 300 <= reply.status < 400:
            self._refuse(
                f"redirects to {reply.headers.get('location')}; give the final URL instead"
            )
        if reply.is_too_long or reply.headers.get("x-should-retry") == "false":
            return False
        return reply.status in (408, 409, 429) or reply.status >= 500

    async def _send(self, body: bytes) -> Reply | str:
        """The reply, or in words why there was none."""
        import httpx

        content = bytearray()
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._http.stream("POST", self._url, content=body) as reply,
            ):
                async for chunk in reply.aiter_bytes():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        raise Unavailable(f"{self._noun} sent over {MAX_REPLY_BYTES >> 20} MiB")
        except TimeoutError:
            raise Unavailable(f"{self._noun} did not answer within {self._timeout:g} s") from None
        except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
            raise Unavailable(f"{self._noun} cannot be called: {error}") from None
        except httpx.HTTPError as error:
            return f"cannot be reached ({str(error) or type(error).__name__})"
        text = content.decode("utf-8-sig", "replace")
        if not reply.is_success:
            # Refusals end up in scores that others read, and some repeat the key.
            for secret in self._secrets:
                text = text.replace(secret, "[key]") if len(secret) >= 8 else text
        return Reply(reply.status_code, text, reply.headers)


def asked_wait(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(wait := float(headers[name]) * unit):
                return max(wait, 0)
    with suppress(KeyError, ValueError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0)
    return None
