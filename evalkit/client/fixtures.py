"""Checks, uploads and downloads fixtures' bytes."""

import hashlib
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evalkit.client.dataset_files import LocalDataset
from evalkit.client.files import shown
from evalkit.client.login import home
from evalkit.client.project import Project
from evalkit.datasets.rules import fixture_faults
from evalkit.domain.cases import CaseFixture
from evalkit.domain.defaults import MAX_FIXTURE_BYTES
from evalkit.domain.errors import Invalid, Unavailable
from evalkit.domain.problems import Problem

if TYPE_CHECKING:
    from evalkit.client.api import Api

Say = Callable[[str], None]
"""Is told of slow steps, a line at a time."""

_CHUNK_BYTES = 1 << 20
_PROGRESS_SECONDS = 2


class LocalFixtures(NamedTuple):
    files: dict[str, Path]
    """By sha256, the files whose bytes are as declared."""
    absent: list[Problem]
    wrong: list[Problem]


def check_local(project: Project, datasets: Sequence[LocalDataset]) -> LocalFixtures:
    """Compare each fixture that the cases use with its file."""
    found = LocalFixtures({}, [], [])
    hashes: dict[Path, str] = {}
    for fixture, origin in (used for dataset in datasets for used in dataset.used_fixtures()):
        if any(fixture_faults(fixture)):
            continue
        file = project.fixtures / fixture.key if project.fixtures else None
        if file is None or not file.is_file():
            mend = f"put it at {shown(file)}" if file else "set `fixtures:` in an evalkit.yaml"
            found.absent.append(origin.problem((), f'no file for "{fixture.key}"; {mend}'))
        elif file.stat().st_size > MAX_FIXTURE_BYTES:
            message = f"{shown(file)} is over the limit of {MAX_FIXTURE_BYTES >> 30} GiB"
            found.wrong.append(origin.problem((), message))
        elif (actual := hashes.get(file) or _sha256(file)) == fixture.sha256:
            found.files[actual], hashes[file] = file, actual
        else:
            message = f"{shown(file)} has other bytes; if they are right, set sha256 to {actual}"
            found.wrong.append(origin.problem(("sha256",), message))
    return found


def upload_missing(api: "Api", files: dict[str, Path], say: Say) -> None:
    """`files` is by sha256. Bytes that the server holds for this user are skipped."""

    def upload(sha256: str) -> None:
        size = files[sha256].stat().st_size
        content, headers = _read(files[sha256], size, say), {"content-length": str(size)}
        api.request("PUT", f"/api/fixtures/sha256/{sha256}", content=content, headers=headers)

    if files:
        missing = api.post("/api/fixtures/missing", {"sha256": list(files)})["missing"]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(upload, missing))


def _read(file: Path, size: int, say: Say) -> Iterator[bytes]:
    say(f"Uploading {file.name}" + (f" ({size / 1e6:,.1f} MB)" if size >= 1e5 else ""))
    said = time.monotonic()
    with file.open("rb") as stream:
        while chunk := stream.read(min(_CHUNK_BYTES, size - stream.tell())):
            yield chunk
            if time.monotonic() - said > _PROGRESS_SECONDS:
                say(f"Uploading {file.name}: {stream.tell() / size:.0%}")
                said = time.monotonic()


def fetch_fixture(api: "Api", fixture: CaseFixture) -> Path:
    """A read-only file named by the key, whose bytes were checked just now. Safe from any thread.

    It is downloaded only if ~/.evalkit/fixtures lacks it or something has changed it there.
    """
    for _, fault in fixture_faults(fixture):
        raise Invalid(fault)
    file = home() / "fixtures" / fixture.sha256 / fixture.key
    if file.is_file() and _sha256(file) == fixture.sha256:
        return file
    home().mkdir(mode=0o700, exist_ok=True)
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parents[1]) as folder:
        partial, digest = Path(folder) / "download", hashlib.sha256()
        route = f"/api/fixtures/sha256/{fixture.sha256}"
        with partial.open("wb") as stream, api.stream("GET", route) as reply:
            for chunk in reply.iter_bytes():
                digest.update(chunk)
                stream.write(chunk)
        if digest.hexdigest() != fixture.sha256:
            raise Unavailable(f'the fixture "{fixture.key}" arrived damaged: its sha256 differs')
        partial.chmod(0o400)
        return partial.replace(file)


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
