"""The UI's routes, and what is done before and after each."""

import threading
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Match, Route
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocketClose

from evalkit.domain.errors import EvalkitError, Forbidden, NotFound, Unauthenticated
from evalkit.gateway.problems import problem
from evalkit.gateway.requests import path_values
from evalkit.gateway.web import (
    actions,
    assets,
    datasets,
    docs,
    experiments,
    home,
    login,
    protection,
    rendering,
    run,
    runs,
    settings,
)
from evalkit.gateway.web.visit import Handler, Visit


@dataclass(frozen=True)
class Page:
    path: str
    handler: Handler
    verb: str = "GET"
    public: bool = False

    async def serve(self, request: Request) -> Response:
        visit = Visit(request)
        try:
            await self._admit(visit)
            response = await self.handler(visit, **path_values(request))
        except EvalkitError as error:
            response = await _refusal(visit, error)
        for name, value in protection.HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    async def _admit(self, visit: Visit) -> None:
        if self.verb == "POST":
            protection.check_same_origin(visit.request)
        try:
            visit.user = await visit.call("Whoami") if visit.token else None
        except (Unauthenticated, Forbidden):
            visit.user = None
        if self.public:
            return
        if not visit.user:
            raise Unauthenticated("your login has ended; log in again in another tab, then reload")
        if self.verb == "POST":
            protection.check_csrf_token(visit.request, visit.token)


async def _refusal(visit: Visit, error: EvalkitError) -> Response:
    """The page's script sends forms and fetches parts, and is told why as the API would be."""
    if "x-csrf-token" in visit.request.headers or visit.request.method == "POST":
        return await problem(visit.request, error)
    if isinstance(error, Unauthenticated):
        here = visit.link(offset=visit.query.get("offset"))
        return RedirectResponse(f"/login?{urlencode({'next': here})}", 303)
    return await visit.render("error.html", status_code=error.status, error=error)


async def _no_page(visit: Visit) -> Response:
    raise NotFound("there is no page at this address")


PAGES = [
    Page("/login", login.form, public=True),
    Page("/login", login.log_in, "POST", public=True),
    Page("/logout", login.log_out, "POST"),
    Page("/actions/{call}", actions.act, "POST"),
    Page("/", home.home),
    Page("/runs", runs.choose),
    Page("/agents/{agent}/runs", runs.listing),
    Page("/agents/{agent}/charts", runs.charts),
    Page("/agents/{agent}/trend", home.trend),
    Page("/agents/{agent}/runs/{run_id}", run.conversation),
    Page("/agents/{agent}/runs/{run_id}/steps", run.steps),
    Page("/agents/{agent}/runs/{run_id}/trajectory", run.trajectory_file),
    Page("/agents/{agent}/runs/{run_id}/draft", run.draft),
    Page("/agents/{agent}/runs/{run_id}/spans", run.spans),
    Page("/agents/{agent}/traces/{trace_id}/spans/{span_id}", run.span),
    Page("/agents/{agent}/runs/{run_id}/files", run.files),
    Page("/agents/{agent}/runs/{run_id}/files/{path}", run.file),
    Page("/agents/{agent}/runs/{run_id}/files/{path}/preview", run.preview),
    Page("/experiments", experiments.listing),
    Page("/experiments/new", experiments.new),
    Page("/experiments/{experiment_id}", experiments.experiment),
    Page("/compare", experiments.choose),
    Page("/compare/{base_id}/{new_id}", experiments.comparison),
    Page("/compare/{base_id}/{new_id}/runs/{base_run}/{run}", experiments.two_runs),
    Page("/datasets", datasets.listing),
    Page("/datasets/{dataset}", datasets.cases),
    Page("/datasets/{dataset}/changelog", datasets.changelog),
    Page("/datasets/{dataset}/cases/{case_id}", datasets.case),
    Page("/fixtures/{sha256}/{name}", datasets.fixture),
    Page("/review", datasets.queue),
    Page("/settings", settings.account),
    Page("/settings/users", settings.users),
    Page("/settings/workspaces", settings.workspaces),
    Page("/settings/workspaces/{workspace}", settings.members),
    Page("/settings/agents", settings.agents),
    Page("/settings/agents/{agent}", settings.one_agent),
    Page("/settings/tokens", settings.tokens),
    Page("/settings/judge", settings.judge),
    Page("/docs", docs.index, public=True),
    Page("/docs/{name:path}", docs.page, public=True),
    Page("/api-reference", docs.api_reference, public=True),
]
ROUTES = [
    Route("/static/{name}", assets.serve),
    *(Route(page.path, page.serve, methods=[page.verb]) for page in PAGES),
]
_NO_PAGE = Page("", _no_page, public=True)


@cache
def _prepare_other_pages() -> None:
    """While the first visitor logs in. Any sooner, and it would slow the first page."""
    threading.Thread(target=rendering.compile_templates, daemon=True).start()


async def serve(scope: Scope, receive: Receive, send: Send) -> None:
    """Takes the requests that no route of the API matches."""
    if scope["type"] != "http":
        await WebSocketClose()(scope, receive, send)
        return
    for route in ROUTES:
        match, found = route.matches(scope)
        if match == Match.FULL:
            await route.handle({**scope, **found}, receive, send)
            _prepare_other_pages()
            return
    # A program with a wrong URL, such as an exporter, gets the API's refusal and no redirect.
    request = Request(scope, receive)
    if request.method != "GET" or "text/html" not in request.headers.get("accept", ""):
        raise HTTPException(404)
    response = await _NO_PAGE.serve(request)
    await response(scope, receive, send)
