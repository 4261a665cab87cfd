"""Accounts, workspaces, agents, tokens and the judge."""

from asyncio import gather

from starlette.responses import Response

from evalkit.gateway.web.visit import Visit


async def account(visit: Visit) -> Response:
    return await visit.render("settings/account.html")


async def users(visit: Visit) -> Response:
    return await visit.render("settings/users.html", **await visit.call("ListUsers"))


async def workspaces(visit: Visit) -> Response:
    return await visit.render("settings/workspaces.html", **await visit.call("ListWorkspaces"))


async def members(visit: Visit, workspace: str) -> Response:
    held, spaces = await gather(
        visit.call("ListMembers", workspace=workspace), visit.call("ListWorkspaces")
    )
    return await visit.render("settings/members.html", name=workspace, **held, **spaces)


async def agents(visit: Visit) -> Response:
    found, spaces = await gather(
        visit.call("ListAgents", archived=True), visit.call("ListWorkspaces")
    )
    return await visit.render("settings/agents.html", **found, **spaces)


async def one_agent(visit: Visit, agent: str) -> Response:
    found, mappings = await gather(
        visit.call("GetAgent", agent=agent), visit.call("ListMappings", agent=agent)
    )
    shown = None
    if mappings["versions"]:
        number = visit.number("version") or found["mapping_version"]
        shown = await visit.call("GetMapping", agent=agent, version=number) | {"version": number}
    return await visit.render("settings/agent.html", agent=found, shown=shown, **mappings)


async def tokens(visit: Visit) -> Response:
    minted, found = await gather(visit.call("ListTokens"), visit.call("ListAgents"))
    return await visit.render("settings/tokens.html", **minted, **found)


async def judge(visit: Visit) -> Response:
    default, providers = await gather(visit.call("GetDefaultJudge"), visit.call("ListProviders"))
    return await visit.render("settings/judge.html", **default, **providers)
