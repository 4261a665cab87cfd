"""Routes whose body or reply is a file. It passes through in pieces, and is never held whole."""

from collections.abc import AsyncIterator
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from evalkit.gateway.requests import services_of
from evalkit.rpc.v1.options_pb2 import Chunk

MEDIA_TYPE = "application/octet-stream"


async def upload(request: Request, method: MethodDescriptor, first: Any, token: str) -> Any:
    first.chunk.size = min(int(request.headers.get("content-length", 0)), 2**63 - 1)

    async def messages() -> AsyncIterator[Any]:
        yield first
        async for data in request.stream():
            yield type(first)(chunk=Chunk(data=data))

    return await services_of(request).upload(method, messages(), token)


async def download(
    request: Request, method: MethodDescriptor, message: Any, token: str
) -> Response:
    chunks = services_of(request).download(method, message, token)
    # Awaited before the status is sent, so that a refusal is an ordinary problem document.
    first = await anext(chunks)

    async def body() -> AsyncIterator[bytes]:
        yield first.data
        async for chunk in chunks:
            yield chunk.data

    async def close() -> None:
        await chunks.aclose()

    # Users' bytes must never be shown as a page of this origin.
    headers = {"content-disposition": "attachment", "x-content-type-options": "nosniff"}
    if first.size:
        headers["content-length"] = str(first.size)
    return StreamingResponse(body(), 200, headers, MEDIA_TYPE, BackgroundTask(close))
