"""The FastAPI application."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import orjson
from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from evalkit.domain.errors import EvalkitError
from evalkit.domain.oauth import OAuthSettings
from evalkit.gateway import otlp
from evalkit.gateway.driver import driving, then_wake
from evalkit.gateway.mcp.route import McpRoute
from evalkit.gateway.online import OnlineScorer
from evalkit.gateway.openapi import openapi
from evalkit.gateway.problems import problem
from evalkit.gateway.releases import release
from evalkit.gateway.requests import services_of
from evalkit.gateway.routes import api_routes
from evalkit.rpc.channel import Services
from evalkit.rpc.v1 import collector_pb2, releases_pb2
from evalkit.rpc.v1.options_pb2 import Empty

if TYPE_CHECKING:
    from evalkit.rpc.tls import InternalTls

_PARTS = (
    collector_pb2.DESCRIPTOR.services_by_name["CollectorService"],
    releases_pb2.DESCRIPTOR.services_by_name["ReleaseService"],
)


def create_app(
    addresses: Mapping[str, str],
    secret: str,
    oauth: OAuthSettings | None = None,
    tls: "InternalTls | None" = None,
) -> FastAPI:
    """`addresses` says where each internal service is hosted, by its full name."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, object]]:
        services = Services(addresses, secret, tls)
        async with OnlineScorer(services.as_server()), driving(services) as driver:
            yield {"services": services, "driver": driver}
        await services.close()

    # Exporters count a redirect as success and drop their spans, so a stray slash gets a 404.
    app = FastAPI(lifespan=lifespan, openapi_url=None, redirect_slashes=False)
    app.add_middleware(_MatchEncodedPath)
    for error in (EvalkitError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(error, problem)
    app.add_route("/api/health", _health)
    app.add_route("/api/cli", _cli)
    app.add_route("/api/openapi.json", _openapi)
    otlp_route = otlp.OtlpRoute()
    for path in otlp.PATHS:
        app.router.routes.append(Route(path, otlp_route))
    app.router.routes += McpRoute(oauth).routes()
    for route in api_routes():
        queues = route.method.containing_service.name == "ServerRunService"
        app.add_route(route.path, then_wake(route.serve) if queues else route.serve, [route.verb])
    app.router.default = _web_ui
    return app


async def _web_ui(scope: Scope, receive: Receive, send: Send) -> None:
    # Loaded by the first visit, so that the server starts without it.
    from evalkit.gateway.web import site

    await site.serve(scope, receive, send)


class _MatchEncodedPath:
    """Routes see the path still percent-encoded, because a run's id may hold a slash."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = scope["raw_path"].decode(errors="replace")
        await self._app(scope, receive, send)


async def _health(request: Request) -> Response:
    for part in _PARTS:
        await services_of(request).call(part.methods_by_name["CheckReady"], Empty())
    return JSONResponse({"status": "ok"})


async def _cli(request: Request) -> Response:
    return JSONResponse(await release(request))


async def _openapi(request: Request) -> Response:
    return Response(orjson.dumps(openapi()), media_type="application/json")
