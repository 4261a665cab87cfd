"""What every route needs from a request."""

from collections.abc import Callable
from urllib.parse import unquote

from starlette.requests import Request

from evalkit.client.pages import unmarked
from evalkit.domain.defaults import MAX_BODY_BYTES
from evalkit.domain.errors import TooLarge, Unauthenticated
from evalkit.rpc.channel import Services
from evalkit.rpc.otlp_replies import token_in

_MAX_TOKEN = 4096


def services_of(request: Request) -> Services:
    services: Services = request.state.services
    return services


def bearer_token(request: Request) -> str:
    """The services check the token; this only spares them the requests that have none."""
    token = token_in(request.headers.get("authorization", ""))
    if not 0 < len(token) <= _MAX_TOKEN:
        raise Unauthenticated(
            "no token was sent; run `evalkit login`, or send `authorization: Bearer <token>`"
        )
    return token


def path_values(request: Request) -> dict[str, str]:
    return {name: unquote(unmarked(value)) for name, value in request.path_params.items()}


async def read_body(
    request: Request, limit: int = MAX_BODY_BYTES, on_part: Callable[[int], None] | None = None
) -> bytes:
    """`on_part` is told the size of each part as it arrives, and may refuse it."""
    refusal = TooLarge(f"the body is over the limit of {limit >> 20} MiB; send less at a time")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    parts, size = [], 0
    async for part in request.stream():
        size += len(part)
        if size > limit:
            raise refusal
        if on_part:
            on_part(len(part))
        parts.append(part)
    return b"".join(parts)
