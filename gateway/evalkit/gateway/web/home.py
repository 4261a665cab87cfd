"""The first page: agents, the latest experiments, and what waits for the user."""

from asyncio import gather

from starlette.responses import Response

from evalkit.gateway.web.charts import read_usage
from evalkit.gateway.web.visit import Visit


async def home(visit: Visit) -> Response:
    agents, experiments, waiting = await gather(
        visit.call("ListAgents"),
        visit.call("ListExperiments", limit=6),
        visit.message("ListReviewQueue", mine=True),
    )
    return await visit.render("home.html", **agents, **experiments, queue=waiting.cases)


async def trend(visit: Visit, agent: str) -> Response:
    usage, latest = await gather(
        read_usage(visit, agent, 14), visit.call("ListExperiments", agent=agent, limit=1)
    )
    return await visit.render("trend.html", usage=usage, **latest)
