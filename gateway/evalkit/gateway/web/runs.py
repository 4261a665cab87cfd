"""An agent's runs, with their filters and charts."""

from asyncio import gather

from starlette.responses import RedirectResponse, Response

from evalkit.client import pages
from evalkit.gateway.web.charts import read_usage
from evalkit.gateway.web.visit import Visit

PAGE = 50
_LAST_AGENT = "evalkit_agent"
_FILTERS = (
    *("q", "source", "status", "score", "feedback", "since", "until"),
    *("user", "tool", "model", "evaluator", "experiment_id"),
)


async def choose(visit: Visit) -> Response:
    """The agent that is asked for, or else the last one looked at, or else the first."""
    refs = [agent["ref"] for agent in (await visit.call("ListAgents"))["agents"]]
    last = visit.request.cookies.get(_LAST_AGENT)
    if agent := visit.query.get("agent") or (last if last in refs else next(iter(refs), None)):
        return RedirectResponse(pages.runs(agent), 303)
    return await visit.render("no_agents.html")


async def listing(visit: Visit, agent: str) -> Response:
    filters = visit.given(*_FILTERS)
    found, listed, agents = await gather(
        visit.call("GetAgent", agent=agent),
        visit.call("ListRuns", agent=agent, **filters, limit=PAGE, offset=visit.offset),
        visit.call("ListAgents"),
    )
    arrivals = None
    if not (listed["runs"] or filters or visit.offset):
        arrivals = await visit.call("CheckArrivals", agent=agent)
    response = await visit.render(
        "runs.html",
        agent=found,
        **listed,
        **agents,
        filters=filters,
        arrivals=arrivals,
        page_size=PAGE,
    )
    response.set_cookie(_LAST_AGENT, found["ref"], httponly=True)
    return response


async def charts(visit: Visit, agent: str) -> Response:
    return await visit.render("charts.html", usage=await read_usage(visit, agent, 30))
