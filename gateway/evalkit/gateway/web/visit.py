"""One request from a browser: who makes it, the calls made for it, and the page it gets."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from functools import cache
from typing import Any
from urllib.parse import parse_qs, urlencode

import orjson
from google.protobuf.descriptor import MethodDescriptor
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.gateway import messages, transfers
from evalkit.gateway.requests import read_body, services_of
from evalkit.gateway.web import protection
from evalkit.gateway.web.rendering import TEMPLATES
from evalkit.rpc import catalog
from evalkit.rpc.channel import message_class

_MAX_FORM_BYTES = 1 << 20
_MAX_FORM_FIELDS = 2000


@cache
def method_named(name: str) -> MethodDescriptor:
    [method] = (method for method in catalog.all_methods() if method.name == name)
    return method


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.query = request.query_params
        self.token = request.cookies.get(protection.COOKIE, "")
        self.user: Json | None = None

    @property
    def origin(self) -> str:
        return str(self.request.base_url).rstrip("/")

    @property
    def offset(self) -> int:
        return self.number("offset")

    def number(self, name: str) -> int:
        """A parameter of the query; 0 if it is not given."""
        text = self.query.get(name) or "0"
        if not (text.isascii() and text.isdigit() and len(text) < 10):
            raise Invalid(f"{name}: expected a whole number")
        return int(text)

    def given(self, *names: str) -> dict[str, str]:
        """Those of the query's parameters that are not empty."""
        return {name: value for name in names if (value := self.query.get(name))}

    def link(self, **changes: object) -> str:
        """This page with a changed query, from its first row. None drops a parameter."""
        query = {**self.query, "offset": None, **changes}
        kept = urlencode({name: value for name, value in query.items() if value})
        return str(self.request.scope["path"]) + (f"?{kept}" if kept else "")

    async def form(self) -> dict[str, list[str]]:
        body = await read_body(self.request, _MAX_FORM_BYTES)
        if body.count(b"&") >= _MAX_FORM_FIELDS:
            raise Invalid(f"a form may have {_MAX_FORM_FIELDS:,} fields at most; choose fewer")
        try:
            return parse_qs(body.decode(), keep_blank_values=True)
        except ValueError as error:
            raise Invalid(f"the form cannot be read: {error}") from None

    async def message(self, name: str, /, **fields: Any) -> Any:
        """The reply as protobuf, for lists that are too long to convert."""
        method = method_named(name)
        return await services_of(self.request).call(method, _request(method, fields), self.token)

    async def call(self, name: str, /, **fields: Any) -> Json:
        """The request and the reply are as in the HTTP API."""
        reply = await self.message(name, **fields)
        document: Json = jsontext.loads(orjson.dumps(messages.writer(reply.DESCRIPTOR)(reply)))
        return document

    async def download(self, name: str, /, **fields: Any) -> Response:
        method = method_named(name)
        return await transfers.download(self.request, method, _request(method, fields), self.token)

    def chunks(self, name: str, /, **fields: Any) -> AsyncGenerator[Any, None]:
        method = method_named(name)
        return services_of(self.request).download(method, _request(method, fields), self.token)

    async def render(self, template: str, /, status_code: int = 200, **context: Any) -> Response:
        def render() -> str:
            return TEMPLATES.get_template(template).render(context, visit=self)

        # A long page must not hold up the exports that share this event loop.
        return HTMLResponse(await run_in_threadpool(render), status_code)


Handler = Callable[..., Awaitable[Response]]
"""Takes the visit, and the path's values by name."""


def _request(method: MethodDescriptor, fields: Json) -> Any:
    return message_class(method.input_type)(**messages.read(method.input_type, fields))
