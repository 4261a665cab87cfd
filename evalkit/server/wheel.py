"""Packs the installed evalkit back into a wheel, with no build tool and no network."""

import base64
import hashlib
import io
import zipfile
from importlib import metadata
from pathlib import Path

from evalkit.client.manual import manual_pages

_WHEEL = b"Wheel-Version: 1.0\nGenerator: evalkit\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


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
    files = {f"evalkit/manual/{name}": path for name, path in manual_pages().items()}
    for entry in installed.files or ():
        if entry.parts[0] == "evalkit":
            files[entry.as_posix()] = Path(entry.locate())
        elif entry.suffix == ".pth":
            # An editable install lists its source folders.
            for root in map(Path, entry.read_text().splitlines()):
                found = filter(Path.is_file, root.glob("evalkit/**/*"))
                files |= {path.relative_to(root).as_posix(): path for path in found}
    # The wheel is public, and a clone may hold a hidden file such as `.env`.
    return {n: files[n] for n in sorted(files) if "/." not in n and "/__pycache__/" not in n}


def _hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
