"""One run: its conversation, its spans and its files."""

import shlex
from asyncio import gather
from contextlib import aclosing
from typing import Any, NamedTuple

from starlette.responses import Response

from evalkit.client import pages
from evalkit.datasets.drafts import draft_case
from evalkit.domain.jsontext import Json
from evalkit.domain.times import SECOND
from evalkit.domain.trajectories import extra, text_of
from evalkit.gateway.web.conversation import lay_out
from evalkit.gateway.web.datasets import named
from evalkit.gateway.web.visit import Visit

_STEPS_A_PART = 2000
_SPANS_A_PAGE = 300
_FILES_A_PAGE = 200
_PREVIEW_BYTES = 200_000
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class TimedSpan(NamedTuple):
    span: Any
    start: float
    width: float
    """Both as shares of its trace's time."""


async def conversation(visit: Visit, agent: str, run_id: str) -> Response:
    run = await _run(visit, agent, run_id, with_trajectory=True)
    summary, trajectory, labels = run["summary"], run.pop("trajectory"), []
    if summary["case_id"] is not None:
        this = {"experiment_id": summary["experiment_id"], "run_id": summary["run_id"]}
        labels = (await visit.call("ListLabels", **this))["labels"]
    return await visit.render(
        "run_conversation.html",
        **run,
        labels=labels,
        conversation=trajectory and lay_out(trajectory),
        truncated=trajectory and extra(trajectory, "truncated"),
        no_content=trajectory and extra(trajectory, "content_captured") is False,
    )


async def steps(visit: Visit, agent: str, run_id: str) -> Response:
    trajectory = (await visit.call("GetTrajectory", agent=agent, run_id=run_id))["trajectory"]
    rest = lay_out(trajectory, visit.query.get("subagent", ""), visit.offset, _STEPS_A_PART)
    return await visit.render("steps.html", conversation=rest, agent=agent, run_id=run_id)


async def trajectory_file(visit: Visit, agent: str, run_id: str) -> Response:
    reply = await visit.message("GetTrajectory", agent=agent, run_id=run_id)
    return named(Response(reply.trajectory, media_type="application/json"), f"{run_id}.json")


async def draft(visit: Visit, agent: str, run_id: str) -> Response:
    run = await _run(visit, agent, run_id, with_trajectory=True)
    ref, turn = run["agent"]["ref"], visit.number("turn") or None
    drafted = draft_case(run, visit.origin + pages.run(ref, run_id), turn=turn)
    if visit.query.get("download"):
        return named(Response(drafted.text, media_type="text/plain"), f"{drafted.id}.yaml")
    given = (run["trajectory"] or {"steps": []})["steps"]
    options = ["--turn", str(turn)] if turn else []
    # An id that starts with a dash must not pass for an option.
    options += ["--"] if run_id.startswith("-") else []
    return await visit.render(
        "run_draft.html",
        **run,
        draft=drafted,
        turns=sum(step["source"] == "user" and bool(text_of(step["message"])) for step in given),
        command=shlex.join(["evalkit", "cases", "from-run", ref, *options, run_id]),
    )


async def spans(visit: Visit, agent: str, run_id: str) -> Response:
    run = await _run(visit, agent, run_id)
    checks = await gather(
        *(visit.message("CheckSession", agent=agent, session_id=id) for id in run["session_ids"])
    )
    arrived = [check for check in checks if check.spans]
    found = [span for check in arrived for span in check.spans]
    return await visit.render(
        "run_spans.html",
        **run,
        rows=_timed(found, visit.offset),
        total=len(found),
        gaps=[gap for check in arrived for gap in check.gaps],
        page_size=_SPANS_A_PAGE,
    )


async def span(visit: Visit, agent: str, trace_id: str, span_id: str) -> Response:
    found = await visit.call("GetSpan", agent=agent, trace_id=trace_id, span_id=span_id)
    return await visit.render("span.html", **found, trace_id=trace_id, span_id=span_id)


async def _run(visit: Visit, agent: str, run_id: str, with_trajectory: bool = False) -> Json:
    """What every tab's heading needs."""
    run, found = await gather(
        visit.call("ShowRun", agent=agent, run_id=run_id, with_trajectory=with_trajectory),
        visit.call("GetAgent", agent=agent),
    )
    dataset = None
    if run["summary"]["case_id"] is not None:
        experiment_id = run["summary"]["experiment_id"]
        dataset = (await visit.call("GetExperiment", experiment_id=experiment_id))["dataset"]
    return run | {"agent": found, "dataset": dataset}


def _timed(spans: list[Any], offset: int) -> list[TimedSpan]:
    """Each trace has a scale of its own, since hours may pass between two turns."""
    extents: dict[str, tuple[float, float]] = {}
    for each in spans:
        start = each.started_at / SECOND
        first, last = extents.get(each.trace_id, (start, start))
        extents[each.trace_id] = min(first, start), max(last, start + each.duration_seconds)
    rows = []
    for each in spans[offset : offset + _SPANS_A_PAGE]:
        first, last = extents[each.trace_id]
        length = (last - first) or 1
        start = min((each.started_at / SECOND - first) / length, 0.995)
        rows.append(TimedSpan(each, start, max(each.duration_seconds / length, 0.005)))
    return rows


async def files(visit: Visit, agent: str, run_id: str) -> Response:
    run, listed = await gather(
        _run(visit, agent, run_id), visit.call("ListRunFiles", agent=agent, run_id=run_id)
    )
    return await visit.render(
        "run_files.html", **run, **listed, page_size=_FILES_A_PAGE, pictures=_PICTURES
    )


async def file(visit: Visit, agent: str, run_id: str, path: str) -> Response:
    """Only ever a download of untyped bytes, so that an agent's HTML or SVG cannot run."""
    reply = await visit.download("DownloadRunFile", agent=agent, run_id=run_id, path=path)
    return named(reply, path.rpartition("/")[2])


async def preview(visit: Visit, agent: str, run_id: str, path: str) -> Response:
    head = b""
    chunks = visit.chunks("DownloadRunFile", agent=agent, run_id=run_id, path=path)
    async with aclosing(chunks):
        async for chunk in chunks:
            head += chunk.data
            if len(head) > _PREVIEW_BYTES:
                break
    text = None if b"\0" in head else head[:_PREVIEW_BYTES].decode(errors="replace")
    return await visit.render("preview.html", text=text, cut=len(head) > _PREVIEW_BYTES)
