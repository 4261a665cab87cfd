"""Checks an agent's harness from wherever its runs would be driven."""

import asyncio
import time

from evalkit.client.api import Api
from evalkit.client.routes import path
from evalkit.domain import jsontext
from evalkit.domain.jsontext import Json
from evalkit.domain.terminal import counted
from evalkit.harness import check
from evalkit.runs.local_runs import is_own, own_harness
from evalkit.runs.settling import TRACE_TIMEOUT


def check_agent(api: Api, ref: str, asked: Json) -> list[Json]:
    """The table's rows. `asked` may hold an `input`, a `model` and a `timeout`."""
    agent = api.get(route := path("/api/agents/{}", ref))
    traced, seconds = agent["trajectory_source"] == "otel", asked["timeout"]
    if is_own(api, agent):
        address, link = own_harness(api, agent), _link(api)
        report = asyncio.run(check.check_harness(*address, traced, link, asked))
        for run_id in report["run_ids"]:
            api.post(f"{route}/sessions/hide", {"session_ids": [run_id]})
    else:
        # It makes a run, then several side by side, and each may wait as long again to start.
        reply = api.request("POST", f"{route}/harness-check", json=asked, timeout=4 * seconds + 120)
        report = jsontext.loads(reply.content)
    rows: dict[str, Json] = {row["check"]: row for row in report["rows"]}
    if traced and "trajectory" in rows:
        run_id = report["run_ids"][0]
        reading = _session(api, route, run_id, min(seconds, TRACE_TIMEOUT))
        rows["session"] = _session_row(agent["ref"], run_id, reading)
        if report["provides"]["thinking"]:
            rows["thinking"] = check.thinking_row(reading["trajectory"])
    return list(rows.values())


def _link(api: Api) -> str:
    named = {"sha256": check.FIXTURE.sha256, "name": check.FIXTURE.key}
    api.request("PUT", f"/api/fixtures/sha256/{named['sha256']}", content=check.NOTE)
    route: str = api.post("/api/fixture-links", named | {"seconds": check.MAX_SECONDS})["path"]
    return api.url + route


def _session(api: Api, route: str, run_id: str, seconds: float) -> Json:
    deadline = time.monotonic() + seconds
    while True:
        reply = api.post(f"{route}/sessions/read", {"runs": [{"session_ids": [run_id]}]})
        reading: Json = reply["runs"][0]
        if not (reading["pending"] or reading["missing_evidence"]) or time.monotonic() > deadline:
            return reading
        time.sleep(0.2)


def _session_row(ref: str, run_id: str, reading: Json) -> Json:
    spans = f'{counted(reading["spans"], "span")} in the session "{run_id}"'
    if not reading["spans"]:
        mend = (
            f"export with a token from `evalkit tokens create --agent {ref}`, and put the run's id "
            "in the attribute that the mapping's session_id rule names, such as session.id"
        )
        return check.row("session", check.FAIL, f"{spans}; {mend}")
    if gap := reading["missing_evidence"]:
        mend = f"see `evalkit traces check {ref} {run_id}`"
        return check.row("session", check.FAIL, f"{spans}, but {gap}; {mend}")
    return check.row("session", check.PASS, spans)
