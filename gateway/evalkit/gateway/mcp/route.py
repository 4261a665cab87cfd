"""The door of /mcp: who is calling, and where to sign in."""

import asyncio
import importlib
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from evalkit.domain.errors import EvalkitError, Forbidden, NotFound, Unauthenticated
from evalkit.domain.oauth import OAuthSettings
from evalkit.gateway.mcp.reader import Reader
from evalkit.gateway.problems import problem
from evalkit.gateway.requests import bearer_token, services_of
from evalkit.rpc.otlp_replies import token_in

if TYPE_CHECKING:
    from evalkit.gateway.mcp.oauth import OAuth

PATH = "/mcp"
METADATA_PATH = f"/.well-known/oauth-protected-resource{PATH}"

_LOCAL_ORIGINS = ["http://localhost:*", "http://127.0.0.1:*", "http://[::1]:*"]


class MissingScope(Forbidden):
    """Unlike other refusals, signing in again can mend it."""


class McpRoute:
    """An ASGI app. The SDK sees only the requests of a known user."""

    def __init__(self, settings: OAuthSettings | None) -> None:
        self._settings = settings
        self._oauth: OAuth | None = None
        self._origin = "{}://{}".format(*urlsplit(settings["resource"])) if settings else ""
        self._loaded = False

    def routes(self) -> list[Route]:
        return [Route(PATH, self), Route(METADATA_PATH, self._metadata)]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            token = await self._login_token(request)
        except (Unauthenticated, MissingScope) as error:
            response = await problem(request, error)
            response.headers["www-authenticate"] = self._challenge(request, error)
            await response(scope, receive, send)
            return
        if not self._loaded:
            # It takes a third of a second, which the other requests need not wait for.
            await asyncio.to_thread(importlib.import_module, f"{__package__}.protocol")
            self._loaded = True
        from evalkit.gateway.mcp.protocol import serve

        url = self._origin or str(request.base_url).rstrip("/")
        request.state.reader = Reader(services_of(request), token, url)
        await serve(scope, receive, send, [*_LOCAL_ORIGINS, *filter(None, [self._origin])])

    async def _metadata(self, request: Request) -> Response:
        """RFC 9728."""
        if not (settings := self._settings):
            raise NotFound("this server has no OAuth for MCP; send a login token")
        document = {
            "resource": settings["resource"],
            "resource_name": "evalkit",
            "authorization_servers": [settings["issuer"]],
            "bearer_methods_supported": ["header"],
        }
        scopes = {"scopes_supported": settings["scopes"]} if settings["scopes"] else {}
        return JSONResponse(document | scopes)

    async def _login_token(self, request: Request) -> str:
        sent = token_in(request.headers.get("authorization", ""))
        # A JWT has three parts, and our own tokens have no dot.
        if self._settings and sent.count(".") == 2:
            from evalkit.gateway.mcp.oauth import OAuth

            self._oauth = self._oauth or OAuth(self._settings)
            return await self._oauth.login_token(services_of(request), sent)
        token = bearer_token(request)
        await Reader(services_of(request), token).get("Whoami")
        return token

    def _challenge(self, request: Request, error: EvalkitError) -> str:
        """RFC 6750, section 3."""
        parts = {"realm": "mcp"}
        if "authorization" in request.headers:
            lacks_scope = isinstance(error, MissingScope)
            parts["error"] = "insufficient_scope" if lacks_scope else "invalid_token"
        if self._settings:
            parts["resource_metadata"] = self._origin + METADATA_PATH
            parts["scope"] = " ".join(self._settings["scopes"])
        return "Bearer " + ", ".join(f'{name}="{value}"' for name, value in parts.items() if value)
