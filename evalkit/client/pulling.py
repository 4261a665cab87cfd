"""The folder that `evalkit runs pull` writes, which docs/user/runs.md describes."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from evalkit.client import pages
from evalkit.client.api import Api
from evalkit.client.files import pretty_json, replacing
from evalkit.client.own_runs import AgentRuns
from evalkit.client.routes import path
from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json

MANIFEST, INDEX, RUN, TRAJECTORY, CASE = (
    "pull.json",
    "index.jsonl",
    "run.json",
    "trajectory.json",
    "case.json",
)
_PAGE, _BATCH = 1000, 100
_OVERLAP = 50
"""Pages overlap, since a run that leaves the list meanwhile moves the later ones up."""

_PLAIN = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_][a-z0-9_-]{0,99}")


class Pulled(NamedTuple):
    runs: int
    written: int
    """The others were there already, and had not changed."""


def run_folder(folder: Path, run_id: str) -> Path:
    """Safe on any file system, those that ignore case included."""
    if not _PLAIN.fullmatch(name := run_id):
        digest = hashlib.sha256(run_id.encode(errors="replace")).hexdigest()[:12]
        name = f"{re.sub(r'[^A-Za-z0-9_-]+', '_', run_id)[:80].lstrip('-')}~{digest}"
    return folder / "runs" / name


def list_ids(
    runs: AgentRuns, filters: Json, limit: int | None = None, offset: int = 0
) -> list[str]:
    ids: dict[str, None] = {}
    while True:
        size = min(limit - len(ids) + (_OVERLAP if ids else 0), _PAGE) if limit else _PAGE
        page = runs.page(**filters, limit=size, offset=offset)
        ids |= dict.fromkeys(run["run_id"] for run in page["runs"])
        if page["next_offset"] is None or (limit and len(ids) >= limit):
            return list(ids)[:limit]
        offset = max(page["next_offset"] - _OVERLAP, offset + 1)


def pull_runs(
    api: Api,
    agent: str,
    ids: Sequence[str],
    folder: Path,
    runs: AgentRuns,
    advance: Callable[[int], None] = lambda _: None,
) -> Pulled:
    """`agent` is `name@workspace`. A run is fetched unless the folder has it as it is now."""
    _claim(folder, {"server": api.url, "agent": agent})
    batches = (ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH))
    count = written = 0
    # Two, so that the server builds one batch while another is written.
    pool = ThreadPoolExecutor(2)
    try:
        with replacing(folder / INDEX) as index:
            for lines, fetched in pool.map(partial(_pull_batch, api, agent, folder, runs), batches):
                index.writelines(lines)
                count, written = count + len(lines), written + fetched
                advance(count)
    finally:
        pool.shutdown(cancel_futures=True)
    return Pulled(count, written)


def read_manifest(folder: Path) -> Json:
    try:
        manifest = jsontext.loads((folder / MANIFEST).read_bytes())
        return {name: str(manifest[name]) for name in ("server", "agent")}
    except (FileNotFoundError, NotADirectoryError, KeyError, TypeError, ValueError):
        raise Invalid(f"{folder} is not a folder that `evalkit runs pull` wrote") from None


def _claim(folder: Path, manifest: Json) -> None:
    if not (folder / MANIFEST).exists():
        if folder.exists() and any(not each.name.startswith(".") for each in folder.iterdir()):
            raise Invalid(f"{folder} holds other files; choose another folder with --out")
        folder.mkdir(parents=True, exist_ok=True)
        # It holds what end users wrote, which must not slip into a commit.
        if not (folder / ".git").exists() and not (folder / ".gitignore").exists():
            (folder / ".gitignore").write_text("*\n")
        (folder / MANIFEST).write_bytes(pretty_json(manifest))
    elif (held := read_manifest(folder)) != manifest:
        raise Invalid(
            f"{folder} holds runs of {held['agent']} on {held['server']}; "
            "choose another folder with --out"
        )


def _pull_batch(
    api: Api, agent: str, folder: Path, runs: AgentRuns, ids: Sequence[str]
) -> tuple[list[bytes], int]:
    """The runs' lines for the index, and how many were fetched."""
    summaries: dict[str, Json] = {}
    begun = [id for id in ids if (run_folder(folder, id) / RUN).exists()]
    for run in _read(api, agent, begun, without_trajectories=True):
        id = run["summary"]["run_id"]
        file = run_folder(folder, id) / RUN
        if file.exists() and file.read_bytes() == _run_file(api, agent, run):
            summaries[id] = run["summary"]
    wanted = [id for id in ids if id not in summaries]
    kept = len(summaries)
    for run in _read(api, agent, wanted, without_trajectories=False):
        summaries[id := run["summary"]["run_id"]] = run["summary"]
        _write(run_folder(folder, id), run, _run_file(api, agent, run))
    for run in runs.unheld([id for id in ids if id not in summaries]):
        summaries[id := run["summary"]["run_id"]] = run["summary"]
        _write(run_folder(folder, id), run, _run_file(api, agent, run))
    lines = [
        jsontext.dumps(summaries[id] | {"path": f"runs/{run_folder(folder, id).name}"}) + b"\n"
        for id in ids
        if id in summaries
    ]
    return lines, len(lines) - kept


def _read(api: Api, agent: str, ids: list[str], **options: bool) -> Iterator[Json]:
    while ids:
        reply = api.post(path("/api/agents/{}/runs/read", agent), {"run_ids": ids, **options})
        ids = ids[reply["answered"] :]
        yield from reply["runs"]


def _run_file(api: Api, agent: str, run: Json) -> bytes:
    url = api.url + pages.run(agent, run["summary"]["run_id"])
    return pretty_json(
        {k: v for k, v in run.items() if k not in ("trajectory", "case")} | {"url": url}
    )


def _write(folder: Path, run: Json, run_file: bytes) -> None:
    """`RUN` comes last: while it is missing or differs, the run is fetched again."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in ((TRAJECTORY, run["trajectory"]), (CASE, run["case"])):
        if value is not None:
            (folder / name).write_bytes(pretty_json(value))
    (folder / RUN).write_bytes(run_file)
