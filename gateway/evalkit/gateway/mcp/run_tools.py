"""The tools for agents, their runs and their usage."""

from typing import Annotated, Literal

from msgspec import Meta, structs

from evalkit.client import pages
from evalkit.domain import jsontext, trajectories
from evalkit.domain.jsontext import Json
from evalkit.domain.scorecards import reasons
from evalkit.domain.scores import Outcome, scores_from_json
from evalkit.domain.transcript import transcript
from evalkit.gateway.mcp import replies
from evalkit.gateway.mcp.experiment_tools import brief_scores
from evalkit.gateway.mcp.reader import Reader
from evalkit.gateway.mcp.tool import Agent, Limit, Offset, OfRun, Tool

Time = Annotated[str, Meta(description="In UTC, like 2h, 7d, yesterday or 2027-01-31T09:30.")]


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
    """List an agent's runs that started in a window, newest first. A run must pass every filter
    that is given."""

    status: Annotated[
        Literal["ok", "error", "tool_error", ""],
        Meta(description="`error`: the run failed. `tool_error`: one of its tool calls did."),
    ] = ""
    score: Annotated[
        Outcome | Literal["none", ""],
        Meta(description="Its outcome in its experiment, or the worst that an online rule gave."),
    ] = ""
    evaluator: Annotated[
        str, Meta(description="An evaluator or online rule; `score` is then what that one said.")
    ] = ""
    feedback: Literal["positive", "negative", "any", "none", ""] = ""
    user: Annotated[str, Meta(description="An end user's id.")] = ""
    tool: Annotated[str, Meta(description="The name of a tool that it called.")] = ""
    model: str = ""
    experiment_id: str = ""

    async def run(self, reader: Reader) -> Json:
        listed = await reader.get("ListRuns", **structs.asdict(self))
        more = listed["next_offset"] is not None
        return replies.page("runs", listed["runs"], self.offset, more)


class SearchRuns(ListRuns, kw_only=True):
    """Find an agent's runs by the words of their question or answer, newest first."""

    q: Annotated[str, Meta(min_length=1, description="Each word must begin a word of the text.")]


class GetUsage(_InWindow, kw_only=True):
    """Add up an agent's runs, calls, tokens and cost in US dollars, with its scores and feedback.
    Null means unknown. `omitted_rows` counts the least used keys, which only the totals hold."""

    by: Literal["day", "user", "tool", "model"] = "day"
    limit: Limit = 100

    async def run(self, reader: Reader) -> Json:
        asked = {k: v for k, v in structs.asdict(self).items() if k not in ("limit", "offset")}
        usage = await reader.get("GetUsage", **asked)
        head = {"totals": usage["totals"], "omitted_rows": usage["omitted_rows"]}
        return replies.page_of_all("rows", usage["rows"], self.offset, self.limit, head)


class ExplainRun(OfRun, kw_only=True):
    """Say why a run failed, or that it did not: its error, the evaluators that did not pass it and
    its failed tool calls, with its question, answer, scores, feedback and case."""

    async def run(self, reader: Reader) -> Json:
        run = await reader.get("ShowRun", **structs.asdict(self), with_trajectory=True)
        summary, trajectory = run["summary"], run["trajectory"] or {"steps": []}
        error = run["error"] or trajectories.extra(trajectory, "error")
        why = [f"the run failed: {jsontext.as_text(error)}"] if error else []
        why += reasons("", scores_from_json(run["scores"] or {}))
        for rule in run["online_scores"]:
            why += [
                f"rule {rule['rule']}, {r}" for r in reasons("", scores_from_json(rule["scores"]))
            ]
            rule["scores"] = brief_scores(rule["scores"])
        failed_calls = [
            {"tool": c.name, "arguments": c.arguments, "at": c.place, "error": c.error}
            for c in trajectories.tool_calls(trajectory)
            if c.error
        ]
        explained = {
            "url": reader.url + pages.run(self.agent, summary["run_id"]),
            "why": why,
            "failed_tool_calls": failed_calls,
            "summary": summary | {"answer": run["answer"] or summary["answer"]},
            "scores": brief_scores(run["scores"]),
        }
        rest = ("online_scores", "feedback", "output", "case")
        return replies.whole(explained | {name: run[name] for name in rest})


class GetTrajectory(OfRun, kw_only=True):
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
        is_whole = not self.width or text == transcript(trajectory)
        note = "" if is_whole else "Long messages were shortened; width=0 keeps them whole."
        return replies.text_page("transcript", text[self.offset :], self.offset, head, note)


TOOLS = (ListAgents, ListRuns, SearchRuns, GetUsage, ExplainRun, GetTrajectory)
