"""Reads what an ended run left on its harness: the trajectory, the listing and the artifacts."""

import asyncio
import hashlib
import tempfile
import time
from collections.abc import Mapping, Sequence
from functools import partial

from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.runs import Run
from evalkit.harness.client import Harness
from evalkit.harness.contract import safe_path
from evalkit.harness.transport import Fault, retried
from evalkit.runs.store import Store

MAX_FILES = 10_000
MAX_COPIES = 100

_DOWNLOAD_FACTOR = 10
"""A file may take this many times as long as another call."""
_IN_MEMORY = 1 << 20


def listing(files: Sequence[Json]) -> Json:
    """`{files, problem}`: those that are safe to show, and why any were left out."""
    sizes = {safe_path(file["path"]): file.get("size") for file in files}
    safe = sorted(path for path in sizes if path)
    problem = ""
    if len(safe) > MAX_FILES:
        problem = f"only the first {MAX_FILES:,} of its {len(safe):,} files are listed"
    elif None in sizes:
        problem = "paths that lead out of the workspace were left out"
    kept = [
        {"path": path, "size": int(size) if size is not None and size < 2**63 else None}
        for path in safe[:MAX_FILES]
        for size in [sizes[path]]
    ]
    return {"files": kept, "problem": problem}


class Collector:
    def __init__(self, harness: Harness, store: Store, provides: Mapping[str, bool]) -> None:
        self._harness, self._store, self._provides = harness, store, provides

    async def collect(self, run: Run, patience: float, seconds: float) -> None:
        """What cannot be read is noted in its place, and what the run already has is then kept.

        A call may take `seconds`, and is tried again for `patience`.
        """
        if self._provides["trajectory"] and not run.traced:
            try:
                read = partial(self._harness.trajectory, run.run_id, seconds)
                run.trajectory, run.missing_evidence = await retried(read, patience), ""
            except Fault as fault:
                run.missing_evidence = run.missing_evidence if run.trajectory else str(fault)
        if self._provides["workspace"]:
            if not (run.workspace and run.workspace["files"]):
                run.workspace = await self._listing(run.run_id, patience, seconds)
            await self._copy_all(run.run_id, run.artifacts or [], patience, seconds)

    async def _copy_all(
        self, run_id: str, artifacts: Sequence[Json], patience: float, seconds: float
    ) -> None:
        """A harness that has failed once is not waited for again, file after file."""
        hung = ""
        for artifact in (each for each in artifacts[:MAX_COPIES] if not each.get("sha256")):
            if hung:
                artifact["error"] = f"it was not asked for, since {hung}"
                continue
            began = time.monotonic()
            artifact |= await self._copy(run_id, artifact["path"], patience, seconds)
            if "size" not in artifact:
                patience = 0
                if time.monotonic() - began >= seconds * _DOWNLOAD_FACTOR:
                    hung = artifact["error"]
        for artifact in artifacts[MAX_COPIES:]:
            artifact["error"] = f"only a run's first {MAX_COPIES} artifacts are copied"

    async def _listing(self, run_id: str, patience: float, seconds: float) -> Json:
        try:
            return listing(await retried(partial(self._harness.files, run_id, seconds), patience))
        except Fault as fault:
            return {"files": [], "problem": str(fault)}

    async def _copy(self, run_id: str, path: str, patience: float, seconds: float) -> Json:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
            read = partial(self._harness.download, run_id, path, file, seconds * _DOWNLOAD_FACTOR)
            try:
                await retried(read, patience)
            except Fault as fault:
                return {"error": str(fault)}
            size = file.tell()
            file.seek(0)
            digest = partial(hashlib.file_digest, file, "sha256")
            sha256 = (
                await asyncio.to_thread(digest) if size > _IN_MEMORY else digest()
            ).hexdigest()
            try:
                await self._store.keep_artifact(sha256, file)
            except Invalid as refusal:
                return {"size": size, "error": f"it was not kept, since {refusal}"}
        return {"size": size, "sha256": sha256, "error": ""}
