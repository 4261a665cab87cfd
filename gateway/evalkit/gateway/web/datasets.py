"""Datasets, a case with its review, and the review queue."""

from asyncio import gather
from itertools import pairwise
from urllib.parse import quote

from starlette.responses import Response

from evalkit.client import pages
from evalkit.domain import review
from evalkit.domain.case_diffs import content_diff
from evalkit.domain.jsontext import Json
from evalkit.evaluators.definitions import DEFINITIONS
from evalkit.gateway.web.visit import Visit

PAGE = 50
_DIFFS = 20
"""The latest edits of a case whose differences are shown."""


async def listing(visit: Visit) -> Response:
    found, spaces = await gather(visit.call("ListDatasets"), visit.call("ListWorkspaces"))
    return await visit.render("datasets.html", **found, **spaces)


async def cases(visit: Visit, dataset: str) -> Response:
    tags = [tag] if (tag := visit.query.get("tag")) else []
    chosen = {"dataset": dataset, "tag": tags}
    listed = await visit.call(
        "ListCases", **chosen, **visit.given("state"), content=True, limit=PAGE, offset=visit.offset
    )
    if visit.query.get("state"):
        listed["states"] = (await visit.call("ListCases", **chosen, limit=1))["states"]
    workspace = await _workspace(visit, listed["dataset"])
    return await visit.render(
        "dataset.html", **listed, workspace=workspace, page_size=PAGE, all_states=review.STATES
    )


async def changelog(visit: Visit, dataset: str) -> Response:
    found = await visit.call("GetDataset", dataset=dataset)
    log = await visit.call("ListDatasetVersions", dataset=dataset, limit=PAGE, offset=visit.offset)
    return await visit.render("changelog.html", dataset=found, **log, page_size=PAGE)


async def case(visit: Visit, dataset: str, case_id: str) -> Response:
    page, past, waiting = await gather(
        visit.call("GetCase", dataset=dataset, case_id=case_id),
        visit.call("ListCaseResults", dataset=dataset, case_id=case_id),
        visit.message("ListReviewQueue", mine=visit.query.get("queue") != "all"),
    )
    found, reviewers = page["dataset"], []
    if found["shared"]:
        held = await visit.call("ListMembers", workspace=found["workspace"], role="reviewer")
        reviewers = [member["username"] for member in held["members"]]
    queue = [(each.dataset, each.id) for each in waiting.cases]
    return await visit.render(
        "case.html",
        **page,
        case_id=case_id,
        shown=page["case"] or page["versions"][-1],
        history=_history(page),
        past=past["experiments"],
        workspace=await _workspace(visit, found),
        reviewers=reviewers,
        queue=_place_in(queue, (found["ref"], case_id), visit.query.get("queue") == "all"),
        definitions=DEFINITIONS,
    )


async def fixture(visit: Visit, sha256: str, name: str) -> Response:
    return named(await visit.download("DownloadFixture", sha256=sha256), name)


async def queue(visit: Visit) -> Response:
    everyone = visit.query.get("queue") == "all"
    waiting = (await visit.call("ListReviewQueue", mine=not everyone))["cases"]
    return await visit.render("review.html", cases=waiting, everyone=everyone, page_size=PAGE)


def named(download: Response, name: str) -> Response:
    encoded = quote(name, safe="", errors="replace")
    download.headers["content-disposition"] = f"attachment; filename*=UTF-8''{encoded}"
    return download


async def _workspace(visit: Visit, dataset: Json) -> Json | None:
    """None when an admin looks into another user's."""
    listed = (await visit.call("ListWorkspaces"))["workspaces"]
    return next((each for each in listed if each["name"] == dataset["workspace"]), None)


def _place_in(queue: list[tuple[str, str]], case: tuple[str, str], everyone: bool) -> Json | None:
    if case not in queue:
        return None
    at, suffix = queue.index(case), "?queue=all" if everyone else ""
    previous = pages.case(*queue[at - 1]) + suffix if at else None
    following = pages.case(*queue[at + 1]) + suffix if at + 1 < len(queue) else None
    return {
        "number": at + 1,
        "length": len(queue),
        "previous": previous,
        "next": following,
        "after_deciding": following or f"/review{suffix}",
    }


def _history(page: Json) -> list[Json]:
    """Edits and review events together, newest first."""
    diffs = {
        new["version"]: content_diff(
            old["content"], new["content"], f"version {old['version']}", f"version {new['version']}"
        )
        for old, new in pairwise(page["versions"][-_DIFFS - 1 :])
    }
    entries = [{"at": event["created_at"], "event": event} for event in page["events"]]
    for change in page["changelog"]:
        diff = diffs.get(change["version"]) if change["action"] == "edited" else None
        at = change["dataset_version"]["created_at"]
        entries.append({"at": at, "event": None, "change": change, "diff": diff})
    return sorted(entries, key=lambda entry: (entry["at"], bool(entry["event"])), reverse=True)
