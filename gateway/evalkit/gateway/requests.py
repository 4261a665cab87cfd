"""What every route needs from a request."""

from urllib.parse import unquote

from starlette.requests import Request

from evalkit.domain.defaults import MAX_BODY_BYTES
from evalkit.domain.errors import TooLarge, Unauthenticated
from evalkit.rpc.channel import Services

_MAX_TOKEN = 4096


def services_of(request: Request) -> Services:
    services: Services = request.state.services
    return services


def bearer_token(request: Request) -> str:
    """The services check the token; this only spares them the requests that have none."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not 0 < len(token.strip()) <= _MAX_TOKEN:
        raise Unauthenticated(
            "no token was sent; run `evalkit login`, or send `authorization: Bearer <token>`"
        )
    return token.strip()


def path_values(request: Request) -> dict[str, str]:
    return {name: unquote(value) for name, value in request.path_params.items()}


async def read_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    refusal = TooLarge(f"the body is over the limit of {limit >> 20} MiB; send less at a time")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    parts, size = [], 0
    async for part in request.stream():
        size += len(part)
        if size > limit:
            raise refusal
        parts.append(part)
    return b"".join(parts)
