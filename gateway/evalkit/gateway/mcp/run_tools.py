"""The tools for agents, their runs and their usage."""

from typing import Annotated, Literal

from msgspec import Meta, structs

from evalkit.domain.jsontext import Json
from evalkit.domain.transcript import transcript
from evalkit.gateway.mcp import replies
from evalkit.gateway.mcp.reader import Reader
from evalkit.gateway.mcp.tool import Agent, Limit, Offset, Tool

Time = Annotated[str, Meta(description="A date or time, like 2027-01-31 or 2027-01-31T09:30Z.")]


class ListAgents(Tool):
    """List the agents that you may read. Other tools take an agent's `ref`."""

    limit: Limit = 100
    offset: Offset = 0

    async def run(self, reader: Reader) -> Json:
        listed = (await reader.get("ListAgents"))["agents"]
        agents = [{"ref": each["ref"], "created_at": each["created_at"]} for each in listed]
        return replies.page_of_all("agents", agents, self.offset, self.limit)


class _InWindow(Tool, kw_only=True):
    agent: Agent
    since: Time = ""
    until: Time = ""
    source: Annotated[Literal["app", "eval", ""], Meta(description="Both by default.")] = ""
    limit: Limit = 20
    offset: Offset = 0


class ListRuns(_InWindow, kw_only=True):
    """List an agent's runs that started in a window, newest first."""

    async def run(self, reader: Reader) -> Json:
        listed = await reader.get("ListRuns", **structs.asdict(self))
        more = listed["next_offset"] is not None
        return replies.page("runs", listed["runs"], self.offset, more)


class SearchRuns(ListRuns, kw_only=True):
    """Find an agent's runs by the words of their question or answer, newest first."""

    q: Annotated[str, Meta(min_length=1, description="Words that must all be there.")]


class GetUsage(_InWindow, kw_only=True):
    """Add up an agent's runs, calls, tokens and cost in US dollars. Null means unknown."""

    by: Literal["day", "user", "tool", "model"] = "day"
    limit: Limit = 100

    async def run(self, reader: Reader) -> Json:
        asked = {k: v for k, v in structs.asdict(self).items() if k not in ("limit", "offset")}
        usage = await reader.get("GetUsage", **asked)
        head = {"totals": usage["totals"]}
        return replies.page_of_all("rows", usage["rows"], self.offset, self.limit, head)


class _OfRun(Tool, kw_only=True):
    agent: Agent
    run_id: str


class GetTrajectory(_OfRun, kw_only=True):
    """Read what a run did, step by step: its messages, tool calls, results and sub-agents."""

    width: Annotated[
        int, Meta(ge=0, description="Characters kept of each message or result; 0 keeps all.")
    ] = 2000
    offset: Offset = 0

    async def run(self, reader: Reader) -> Json:
        reply = await reader.get("GetTrajectory", agent=self.agent, run_id=self.run_id)
        trajectory = reply["trajectory"]
        text = transcript(trajectory, width=self.width or None)
        head = {"steps": len(trajectory["steps"]), "characters": len(text)}
        page = replies.text_page("transcript", text[self.offset :], self.offset, head)
        if self.width and text != transcript(trajectory):
            note = "Long messages were shortened where they say so; width=0 keeps them whole."
            page["cut"] = f"{note} {page['cut'] or ''}".strip()
        return page


TOOLS = (ListAgents, ListRuns, SearchRuns, GetUsage, GetTrajectory)
