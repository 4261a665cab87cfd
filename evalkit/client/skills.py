"""Copies the skills, and the docs that they link to, into a user's repository."""

import hashlib
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from evalkit.client.login import home
from evalkit.client.manual import manual_pages
from evalkit.domain.errors import Invalid

BUNDLED = Path(__file__).parents[1] / "bundled" / "skills"

_DOCS = "evalkit-docs"
_MANIFEST = f"{_DOCS}/installed.json"
"""The hash of each file as it was written, by which a user's change is told from an old copy."""

_BORROWED = {
    "collector/mapping/presets": "connect-traces/references",
    "cli/sample": "evalkit-deployment/try",
}
_USUAL_FOLDERS = (".claude/skills", ".agents/skills", ".cursor/skills", ".codex/skills")


class Installed(NamedTuple):
    skills: list[str]
    kept: list[str]
    """Files that the user changed or wrote."""


def install_skills(folder: Path, force: bool) -> Installed:
    new, written, kept = _contents(), _manifest(folder), []
    for name in sorted(new.keys() | written.keys()):
        path = folder / name
        if not path.resolve().is_relative_to(folder.resolve()):
            raise Invalid(f"{path} leads out of {folder}; remove the link, or {folder / _MANIFEST}")
        present = _hash(path.read_bytes()) if path.exists() else None
        ours = present in (None, written.get(name), _hash(new.get(name, b"")))
        if not (ours or force):
            kept.append(name)
        elif name in new:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(new[name])
        else:
            path.unlink(missing_ok=True)
    hashes = {name: _hash(content) for name, content in sorted(new.items())}
    (folder / _MANIFEST).write_text(json.dumps(hashes, indent=2) + "\n")
    _remember(folder)
    return Installed(sorted(path.parent.name for path in BUNDLED.glob("*/SKILL.md")), kept)


def installed_folders(project: Path) -> list[Path]:
    """Those that were installed from this account, and those that came with the project."""
    usual = (project / name for name in _USUAL_FOLDERS)
    return sorted({f.resolve() for f in (*_remembered(), *usual) if (f / _MANIFEST).is_file()})


def _contents() -> dict[str, bytes]:
    files = {p.relative_to(BUNDLED).as_posix(): p for p in _files(BUNDLED)}
    # Found by path, as importing them would need the server's packages.
    for package in map(Path, sys.modules["evalkit"].__path__):
        for source, target in _BORROWED.items():
            found = _files(package / source)
            files |= {f"{target}/{p.relative_to(package / source).as_posix()}": p for p in found}
    files |= {f"{_DOCS}/{name}": path for name, path in manual_pages().items()}
    return {name: path.read_bytes() for name, path in files.items()}


def _files(folder: Path) -> Iterable[Path]:
    return (p for p in folder.rglob("*") if p.is_file() and "__pycache__" not in p.parts)


def _manifest(folder: Path) -> dict[str, str]:
    path = folder / _MANIFEST
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError):
        raise Invalid(f"{path} is damaged; delete it, and install again with --force") from None


def _hash(content: bytes) -> str:
    # Git may have changed the line ends.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _remembered() -> list[Path]:
    listing = home() / "skill-folders"
    return list(map(Path, listing.read_text("utf-8").splitlines())) if listing.exists() else []


def _remember(folder: Path) -> None:
    folders = sorted({*_remembered(), folder.resolve()})
    home().mkdir(mode=0o700, exist_ok=True)
    (home() / "skill-folders").write_text("".join(f"{each}\n" for each in folders), "utf-8")
