"""A pulled run's files: its workspace on the server, and its tools' results from the trajectory."""

import re
from collections.abc import Sequence
from pathlib import Path

from evalkit.client import pulling
from evalkit.client.api import Api
from evalkit.client.files import replacing
from evalkit.client.routes import path
from evalkit.domain import jsontext, trajectories
from evalkit.domain.errors import Invalid, NotFound
from evalkit.domain.jsontext import Json
from evalkit.domain.names import suggestion
from evalkit.harness.contract import safe_path

TOOL_OUTPUTS = "tool-outputs"


class PulledFiles:
    def __init__(self, api: Api, pull: Path, run_id: str) -> None:
        manifest = pulling.read_manifest(pull)
        if manifest["server"] != api.url:
            raise Invalid(f"{pull} came from {manifest['server']}; log in to that server first")
        folder = pulling.run_folder(pull, run_id)
        try:
            summary = jsontext.loads((folder / pulling.RUN).read_bytes())["summary"]
            self._outputs = _tool_outputs(folder / pulling.TRAJECTORY)
        except (FileNotFoundError, ValueError):
            raise NotFound(f'{pull} does not hold the run "{run_id}"; pull it first') from None
        self._api, self.folder = api, folder / "files"
        self._route = path("/api/agents/{}/runs/{}/files", manifest["agent"], run_id)
        self._query = {"experiment_id": summary["experiment_id"] or ""}
        listing = api.get(self._route, **self._query)
        self.has_workspace: bool = listing["has_workspace"]
        self.problem: str = listing["problem"]
        for file in listing["files"]:
            self._outputs.pop(file["path"], None)
        self.files: list[Json] = listing["files"] + [
            {"path": name, "size": len(content), "artifact": False, "available": True}
            for name, content in self._outputs.items()
        ]

    def under(self, places: Sequence[str]) -> list[Json]:
        """The files that these paths of files and folders name. `.` names all."""
        chosen: dict[str, Json] = {}
        for place in places:
            stem = "".join(f"{part}/" for part in place.split("/") if part not in ("", "."))
            found = {f["path"]: f for f in self.files if f"{f['path']}/".startswith(stem)}
            if not found:
                close = suggestion(place, [file["path"] for file in self.files])
                raise NotFound(f'the run has no file or folder "{place}"{close}')
            chosen |= found
        return list(chosen.values())

    def fetch(self, name: str) -> Path:
        if (inside := safe_path(name)) is None:
            raise Invalid(f'the path "{name}" could lead out of {self.folder}')
        target = self.folder / inside
        with replacing(target) as stream:
            if name in self._outputs:
                stream.write(self._outputs[name])
            else:
                route = self._route + path("/{}", name)
                with self._api.stream("GET", route, params=self._query) as reply:
                    stream.writelines(reply.iter_bytes())
        return target


def _tool_outputs(file: Path) -> dict[str, bytes]:
    calls = trajectories.tool_calls(jsontext.loads(file.read_bytes())) if file.exists() else []
    outputs = {}
    for number, call in enumerate(calls, 1):
        if text := call.result or call.error:
            name = re.sub(r"[^A-Za-z0-9_-]+", "_", call.name)[:80]
            outputs[f"{TOOL_OUTPUTS}/{number:03}-{name}.txt"] = text.encode()
    return outputs
