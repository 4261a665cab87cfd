"""Experiments, and comparisons between them."""

from asyncio import gather
from collections import defaultdict
from typing import Any, NamedTuple

from starlette.responses import RedirectResponse, Response

from evalkit.client import pages
from evalkit.domain import scorecard_text
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.scorecards import WORST_FIRST
from evalkit.gateway.web.conversation import lay_out
from evalkit.gateway.web.visit import Visit

PAGE = 50


class GridRow(NamedTuple):
    case_id: str
    runs: dict[int, Any]
    """By repetition."""
    passed: int
    trouble: int


async def listing(visit: Visit) -> Response:
    filters = visit.given("agent", "dataset", "git_branch", "status")
    found, agents, datasets = await gather(
        visit.call("ListExperiments", **filters, limit=PAGE, offset=visit.offset),
        visit.call("ListAgents"),
        visit.call("ListDatasets"),
    )
    return await visit.render(
        "experiments.html", **found, **agents, **datasets, filters=filters, page_size=PAGE
    )


async def new(visit: Visit) -> Response:
    found, datasets, spaces = await gather(
        visit.call("ListAgents"), visit.call("ListDatasets"), visit.call("ListWorkspaces")
    )
    shared = {each["name"] for each in spaces["workspaces"] if each["shared"]}
    agents = [a["ref"] for a in found["agents"] if a["harness_url"] and a["workspace"] in shared]
    return await visit.render("new_experiment.html", agents=agents, **datasets)


async def experiment(visit: Visit, experiment_id: str) -> Response:
    card, results = await gather(
        visit.call("GetScorecard", experiment_id=experiment_id),
        visit.message("ListResults", experiment_id=experiment_id, brief=True),
    )
    card |= card.pop("experiment")
    others = await visit.call(
        "ListExperiments", agent=card["agent"], dataset=card["dataset"], limit=20
    )
    return await visit.render(
        "experiment.html",
        card=card,
        warnings=list(scorecard_text.warnings(card)),
        deleted={run.run_id for run in results.runs if run.deleted},
        rows=_grid(results, visit.query.get("show"), visit.query.get("tag")),
        others=[each for each in others["experiments"] if each["experiment_id"] != experiment_id],
        page_size=PAGE,
    )


def _grid(results: Any, show: str | None, tag: str | None) -> list[GridRow]:
    """The cases with the most runs that did not pass come first."""
    by_case: defaultdict[str, dict[int, Any]] = defaultdict(dict)
    for run in results.runs:
        by_case[run.case_id][run.repetition] = run
    rows = []
    for case in results.cases:
        runs = by_case[case.case_id]
        outcomes = [run.outcome for run in runs.values()]
        passed, trouble = outcomes.count("passed"), sum(map(outcomes.count, WORST_FIRST))
        wanted = {"trouble": trouble, "mixed": trouble and passed}.get(show or "", True)
        if wanted and (not tag or tag in case.tags):
            rows.append(GridRow(case.case_id, runs, passed, trouble))
    return sorted(rows, key=lambda row: -row.trouble)


async def choose(visit: Visit) -> Response:
    """Of two experiments, the older is the base."""
    ids = visit.query.getlist("id")
    if len(ids) != 2:
        raise Invalid(f"a comparison takes two experiments, not {len(ids)}; go back and tick two")
    both = await gather(*(visit.call("GetExperiment", experiment_id=id) for id in ids))
    base, new = sorted(both, key=lambda each: each["created_at"])
    return RedirectResponse(pages.comparison(base["experiment_id"], new["experiment_id"]), 303)


async def comparison(visit: Visit, base_id: str, new_id: str) -> Response:
    found = await visit.call("CompareExperiments", experiment_id=new_id, base=base_id)
    return await visit.render("comparison.html", **found)


async def two_runs(visit: Visit, base_id: str, new_id: str, base_run: str, run: str) -> Response:
    base, new, parted = await gather(
        _side(visit, base_id, base_run),
        _side(visit, new_id, run),
        visit.call(
            "CompareRuns",
            experiment_id=new_id,
            run_id=run,
            base_experiment_id=base_id,
            base_run_id=base_run,
        ),
    )
    return await visit.render("two_runs.html", base=base, new=new, **parted)


async def _side(visit: Visit, experiment_id: str, run_id: str) -> Json:
    found, detail = await gather(
        visit.call("GetExperiment", experiment_id=experiment_id),
        visit.call("GetRun", experiment_id=experiment_id, run_id=run_id),
    )
    trajectory = detail["run"]["trajectory"]
    return detail | {"experiment": found, "conversation": trajectory and lay_out(trajectory)}
