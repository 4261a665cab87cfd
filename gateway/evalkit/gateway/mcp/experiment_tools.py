"""The tools for experiments."""

from typing import Annotated

from msgspec import Meta, structs

from evalkit.client import pages
from evalkit.domain.jsontext import Json
from evalkit.domain.scores import Outcome
from evalkit.gateway.mcp import replies
from evalkit.gateway.mcp.reader import Reader
from evalkit.gateway.mcp.tool import Limit, Offset, Tool

Reference = Annotated[str, Meta(description="NAME@WORKSPACE; all by default.")]

_LISTED = ("experiment_id", "agent", "dataset", "status", "outcomes", "pass_rate", "created_at")
_OF_SETUP = ("model", "git_branch", "git_commit")
_OF_RUN = ("case_id", "repetition", "run_id", "outcome", "error", "stale", "cost_usd")
_OF_SCORE = ("status", "score", "passed", "reason")


class ListExperiments(Tool):
    """List experiments, newest first, each with its outcomes and its pass rate's 95% interval."""

    agent: Reference = ""
    dataset: Reference = ""
    git_branch: str = ""
    limit: Limit = 20
    offset: Offset = 0

    async def run(self, reader: Reader) -> Json:
        listed = await reader.get("ListExperiments", **structs.asdict(self))
        rows = [_listed(experiment) for experiment in listed["experiments"]]
        return replies.page("experiments", rows, self.offset, listed["next_offset"] is not None)


class GetExperiment(Tool):
    """Show an experiment's scorecard: its pass rate overall, by evaluator and by tag, its
    failures grouped by cause, its cost and its latency. `incomplete` runs have no verdict, and are
    not in the pass rate."""

    experiment_id: str

    async def run(self, reader: Reader) -> Json:
        scorecard = await reader.get("GetScorecard", experiment_id=self.experiment_id)
        del scorecard["problems"]
        return replies.whole({"url": reader.url + pages.experiment(self.experiment_id)} | scorecard)


class ListCaseScores(Tool):
    """List an experiment's runs by case, each with its outcome and every evaluator's score and
    reason. Pass a `run_id` and the experiment's agent to explain_run for more."""

    experiment_id: str
    outcomes: Annotated[tuple[Outcome, ...], Meta(description="Only runs with these.")] = ()
    case_id: str = ""
    limit: Limit = 50
    offset: Offset = 0

    async def run(self, reader: Reader) -> Json:
        asked = structs.asdict(self) | {"outcomes": list(self.outcomes)}
        results = await reader.get("ListResults", **asked)
        runs = [
            _of(run, _OF_RUN) | {"scores": brief_scores(run["scores"])} for run in results["runs"]
        ]
        more = self.offset + self.limit < results["total"]
        return replies.page("runs", runs, self.offset, more, {"total": results["total"]})


class CompareExperiments(Tool):
    """Say whether an experiment is better or worse than another on the cases that they share, and
    which cases regressed or were fixed. Report `inconclusive` as that, and never as no change."""

    experiment_id: Annotated[str, Meta(description="The new one.")]
    base: Annotated[
        str, Meta(description="An id, `branch:NAME`, or `latest` for the last other completed one.")
    ] = "latest"
    limit: Annotated[int, Meta(ge=1, le=200, description="Of regressed cases, and fixed.")] = 10

    async def run(self, reader: Reader) -> Json:
        found = await reader.get("CompareExperiments", **structs.asdict(self))
        sides = {side: _listed(found[side]) for side in ("base", "new")}
        url = reader.url + pages.comparison(*(side["experiment_id"] for side in sides.values()))
        has_more = max(found["regressed_cases"], found["fixed_cases"]) > self.limit
        note = "Only the largest changes are listed; raise `limit` for more." if has_more else ""
        return replies.whole({"url": url} | found | sides, note)


def _listed(experiment: Json) -> Json:
    return _of(experiment, _LISTED) | _of(experiment["setup"], _OF_SETUP)


def brief_scores(scores: Json | None) -> Json:
    """Without the judge's usage and raw replies."""
    return {name: _of(score, _OF_SCORE) for name, score in (scores or {}).items()}


def _of(document: Json, names: tuple[str, ...]) -> Json:
    return {name: document[name] for name in names if name in document}


TOOLS = (ListExperiments, GetExperiment, ListCaseScores, CompareExperiments)
