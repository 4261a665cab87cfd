"""Packs the installed evalkit back into a wheel, with no build tool and no network."""

import base64
import hashlib
import io
import re
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

_WHEEL = b"Wheel-Version: 1.0\nGenerator: evalkit\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_SHIPPED = re.compile(r"\.(pyi?|typed|mako|md|txt|json|yaml|html|css|js|svg|png|woff2)$")


class Wheel:
    """The files are read at once, so that an upgrade on disk cannot change a running build."""

    def __init__(self) -> None:
        installed = metadata.distribution("evalkit-py")
        self.version = installed.version
        self.file_name = f"evalkit_py-{self.version}-py3-none-any.whl"
        self._info = f"evalkit_py-{self.version}.dist-info"
        self._files = {name: path.read_bytes() for name, path in _package_files(installed).items()}
        for name in ("METADATA", "entry_points.txt"):
            self._files[f"{self._info}/{name}"] = (installed.read_text(name) or "").encode()
        self._files[f"{self._info}/WHEEL"] = _WHEEL
        lines = [f"{name},sha256={_hash(data)},{len(data)}" for name, data in self._files.items()]
        record = "\n".join([*lines, f"{self._info}/RECORD,,\n"]).encode()
        self._files[f"{self._info}/RECORD"] = record
        self.build = hashlib.sha256(record).hexdigest()[:16]
        """Tells apart builds that share a version, as those of two commits do."""

    def pack(self) -> bytes:
        """The same bytes each time, since lock files hold their hash."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, data in self._files.items():
                entry = zipfile.ZipInfo(name)
                entry.external_attr = 0o100644 << 16
                archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
        return packed.getvalue()


def _package_files(installed: metadata.Distribution) -> dict[str, Path]:
    files = {}
    for entry in installed.files or ():
        if entry.parts[0] == "evalkit":
            files[entry.as_posix()] = Path(entry.locate())
        elif entry.suffix == ".pth":
            files |= _clone_files(Path(__file__).parents[2])
    # The wheel is public, and a clone may hold a hidden file such as `.env`, or a data folder.
    return {n: files[n] for n in sorted(files) if "/." not in n and _SHIPPED.search(n)}


def _clone_files(clone: Path) -> dict[str, Path]:
    """Those of an editable install, where a build would put them."""
    build = tomllib.loads((clone / "pyproject.toml").read_text("utf-8"))["tool"]["hatch"]["build"]
    layout, files = build["targets"]["wheel"], {}
    for folder in map(Path, layout["only-include"]):
        target = folder
        for source, new in layout["sources"].items():
            if folder.is_relative_to(source):
                target = new / folder.relative_to(source)
        for path in filter(Path.is_file, (clone / folder).rglob("*")):
            files[(target / path.relative_to(clone / folder)).as_posix()] = path
    return files


def _hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
