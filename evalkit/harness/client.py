"""The calls of the Harness API. Each is tried once, and raises `Fault` if it fails."""

import asyncio
import io
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import IO, Any, Self, TypeVar

from evalkit.client.routes import path
from evalkit.domain import jsontext, times
from evalkit.domain.atif import read_atif
from evalkit.domain.defaults import MAX_BODY_BYTES, MAX_RUN_FILE_BYTES, MAX_SESSION_ID
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.shapes import dotted, problems
from evalkit.harness import contract
from evalkit.harness.contract import Capabilities
from evalkit.harness.transport import Fault, Transport

T = TypeVar("T")

MAX_REPLY_BYTES = 16 << 20
CALL_SECONDS = 20.0
MAX_PAGES = 1000

_PARSED_APART = 1 << 18
"""Bytes from which a reply is read beside the event loop."""


class Harness:
    """Use it in an `async with` block."""

    def __init__(self, url: str, key: str | None) -> None:
        self._http = Transport(url, key)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def capabilities(self, seconds: float = CALL_SECONDS) -> Capabilities:
        document = await self._json("GET", "/capabilities", contract.CAPABILITIES, seconds)
        return Capabilities.of(document)

    async def start(
        self, request: Json, files: Sequence[tuple[str, IO[bytes]]], key: str, seconds: float
    ) -> str:
        """The run's id. With `files`, each a name and its bytes, the request goes as multipart."""
        body, headers = jsontext.dumps(request), {"idempotency-key": key}
        if files:
            parts = [("request", (None, body, "application/json"))]
            sent: Json = {"files": [*parts, *(("files", file) for file in files)]}
        else:
            sent, headers["content-type"] = {"content": body}, "application/json"
        reply = await self._json("POST", "/runs", _HAS_ID, seconds, headers=headers, **sent)
        run_id: str = reply["run_id"]
        if len(run_id) > MAX_SESSION_ID or not run_id.isprintable():
            wanted = f"up to {MAX_SESSION_ID} printable characters"
            raise Fault(f"{self._http.named('POST', '/runs')} must give a run_id of {wanted}")
        return run_id

    async def status(self, run_id: str, seconds: float = CALL_SECONDS) -> Json:
        route = path("/runs/{}", run_id)
        reply = await self._json("GET", route, contract.RUN, seconds)
        if reply["run_id"] != run_id:
            other = self._http.quoted(reply["run_id"].encode())
            raise Fault(f'{self._http.named("GET", route)} answered for another run, "{other}"')
        if reply.get("error"):
            reply["error"] = self._http.without_key(reply["error"])
        return reply

    async def stop(self, run_id: str, seconds: float = CALL_SECONDS) -> None:
        await self._body("POST", path("/runs/{}/stop", run_id), MAX_REPLY_BYTES, seconds)

    async def trajectory(self, run_id: str, seconds: float = CALL_SECONDS) -> Json:
        route = path("/runs/{}/trajectory", run_id)
        body = await self._body("GET", route, MAX_BODY_BYTES, seconds)
        try:
            large = len(body) > _PARSED_APART
            return await asyncio.to_thread(read_atif, body) if large else read_atif(body)
        except Invalid as error:
            raise Fault(f"{self._http.named('GET', route)} gave {error}") from None

    async def files(self, run_id: str, seconds: float = CALL_SECONDS) -> list[Json]:
        """As the harness lists them, so the paths are not yet known to be safe."""
        route = path("/runs/{}/files", run_id)
        listed: list[Json] = (await self._json("GET", route, contract.FILES, seconds))["files"]
        return listed

    async def download(self, run_id: str, file: str, sink: IO[bytes], seconds: float) -> None:
        if (plain := contract.safe_path(file)) is None:
            raise Fault(f"the path {file[:200]!r} is not inside the run's workspace")
        route = path("/runs/{}/files", run_id) + "".join(path("/{}", s) for s in plain.split("/"))
        await self._http.call("GET", route, sink, limit=MAX_RUN_FILE_BYTES, seconds=seconds)

    async def runs(self, since: int | None, until: int | None) -> AsyncIterator[list[Json]]:
        """Pages of those created in the window, which a harness is free to ignore.

        `created_at` is in nanoseconds.
        """
        window = {"since": since, "until": until}
        query = {name: times.to_iso(at) for name, at in window.items() if at is not None}
        for _ in range(MAX_PAGES):
            page = await self._json("GET", "/runs", contract.RUNS, CALL_SECONDS, query=query)
            runs = [run | {"created_at": self._time(run["created_at"])} for run in page["runs"]]
            yield [run for run in runs if (since or 0) <= run["created_at"] < (until or 2**63)]
            if not (cursor := page.get("next_cursor")):
                return
            if cursor == query.get("cursor"):
                raise Fault(f"{self._http.named('GET', '/runs')} repeats its next_cursor")
            query["cursor"] = cursor
        raise Fault(f"{self._http.named('GET', '/runs')} has over {MAX_PAGES:,} pages")

    def _time(self, text: str) -> int:
        try:
            return times.from_iso(text)
        except ValueError:
            wrong = f"the created_at {text[:50]!r}; write it like 2027-01-31T09:30:00Z"
            raise Fault(f"{self._http.named('GET', '/runs')} gave {wrong}") from None

    async def _body(
        self, method: str, route: str, limit: int, seconds: float, **more: Any
    ) -> bytes:
        sink = io.BytesIO()
        await self._http.call(method, route, sink, limit=limit, seconds=seconds, **more)
        return sink.getvalue()

    async def _json(
        self, method: str, route: str, shape: Json, seconds: float, **more: Any
    ) -> Json:
        body = await self._body(method, route, MAX_REPLY_BYTES, seconds, **more)
        if len(body) > _PARSED_APART:
            return await asyncio.to_thread(self._parse, method, route, shape, body)
        return self._parse(method, route, shape, body)

    def _parse(self, method: str, route: str, shape: Mapping[str, Any], body: bytes) -> Json:
        try:
            document: Json = jsontext.loads(body)
        except ValueError:
            said = self._http.quoted(body)
            raise Fault(f"{self._http.named(method, route)} did not give JSON: {said}") from None
        for place, message in problems(dict(shape), document):
            wrong = self._http.quoted(f"{dotted(place) or 'the reply'}: {message}".encode())
            raise Fault(f"{self._http.named(method, route)} broke the contract at {wrong}")
        return document


# A run that has an id has started, and must be followed whatever else is wrong with the reply.
_HAS_ID = contract.STARTED | {
    "required": ["run_id"],
    "properties": {"run_id": contract.STARTED["properties"]["run_id"]},
}


def call_once(url: str, key: str | None, work: Callable[[Harness], Awaitable[T]]) -> T:
    """For callers that have no event loop."""

    async def call() -> T:
        async with Harness(url, key) as harness:
            return await work(harness)

    return asyncio.run(call())


def fetch_capabilities(url: str, key: str | None) -> Capabilities:
    return call_once(url, key, Harness.capabilities)
