"""Errors as RFC 9457 problem documents."""

from http import HTTPStatus

import orjson
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from evalkit.domain.errors import EvalkitError

MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    429: {"retry-after": "1"},
    503: {"retry-after": "1"},
}


def headers_for(status: int) -> dict[str, str]:
    return _HEADERS.get(status, {})


async def problem(request: Request, error: Exception) -> Response:
    headers: dict[str, str] = {}
    if isinstance(error, EvalkitError):
        status, detail = error.status, str(error)
    elif isinstance(error, HTTPException):
        status, detail = error.status_code, f"there is no route {request.method} {request.url.path}"
        headers.update(error.headers or {})
    elif isinstance(error, ClientDisconnect):
        status, detail = 400, "the connection closed before the body ended"
    else:
        status, detail = 500, "the server failed; its log has the cause"
    title = HTTPStatus(status).phrase
    document = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    return Response(orjson.dumps(document), status, headers | headers_for(status), MEDIA_TYPE)
