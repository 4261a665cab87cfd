"""What a harness is sent and may answer. Replies are checked by the shapes that are published."""

import re
from typing import Any, NamedTuple

from evalkit.domain.atif_shapes import TRAJECTORY
from evalkit.domain.defaults import MAX_SESSION_ID
from evalkit.domain.jsontext import Json
from evalkit.domain.shapes import (
    AMOUNT,
    ANY,
    COUNT,
    FLAG,
    NULL,
    OBJECT,
    TEXT,
    WORDS,
    choice,
    either,
    list_of,
    record,
)

LIVE, ENDED = ("queued", "running"), ("completed", "failed", "cancelled")

PROVIDES = {
    "trajectory": "GET /runs/{id}/trajectory gives ATIF.",
    "workspace": "GET /runs/{id}/files lists a run's files, and /files/{path} gives each.",
    "run_listing": "GET /runs lists the agent's runs.",
    "thinking": "Trajectories hold the model's reasoning.",
    "artifacts": "GET /runs/{id} names the files that are the run's results.",
}
ACCEPTS = {
    "files": "POST /runs takes a case's files as multipart/form-data.",
    "file_urls": "POST /runs takes a case's files as URLs. It wins over `files`.",
    "stop": "POST /runs/{id}/stop ends a run.",
    "model": "POST /runs takes a `model` to use in place of the agent's own.",
    "idempotency_key": "A POST /runs with a known Idempotency-Key answers with the same run.",
}

# Control characters, a backslash, or a Windows drive.
_UNSAFE_PATH = re.compile(r"[\x00-\x1f\x7f\\]|^[A-Za-z]:")
_MAX_PATH = 1024


class Capabilities(NamedTuple):
    provides: dict[str, bool]
    accepts: dict[str, bool]
    input_schema: Any = None

    @classmethod
    def of(cls, document: Json) -> "Capabilities":
        provides, accepts = (
            {name: bool((document.get(group) or {}).get(name)) for name in names}
            for group, names in (("provides", PROVIDES), ("accepts", ACCEPTS))
        )
        return cls(provides, accepts, document.get("input_schema"))

    def snapshot(self, trajectory_source: str) -> Json:
        """The fields of an experiment's setup. A traced agent's trajectory is from its spans."""
        traced = {"trajectory": True} if trajectory_source == "otel" else {}
        return {"provides": self.provides | traced, "accepts": self.accepts}


def safe_path(path: str) -> str | None:
    """The plain form of a path inside a workspace; None for one that could lead out of it."""
    parts = [part for part in path.split("/") if part not in ("", ".")]
    plain = "/".join(parts)
    unsafe = path.startswith("/") or ".." in parts or _UNSAFE_PATH.search(plain)
    return None if unsafe or not 0 < len(plain) <= _MAX_PATH else plain


def _maybe(shape: Json, description: str) -> Json:
    """Many languages write null for a field that they leave out."""
    return either(shape, NULL) | {"description": description}


def _open(*required: str, **fields: Json) -> Json:
    return record(*required, closed=False, **fields)


def _flags(meanings: dict[str, str]) -> Json:
    flags = {name: _maybe(FLAG, meaning) for name, meaning in meanings.items()}
    return _maybe(_open(**flags), "A missing flag is false. Declare only what works.")


_RUN_ID = WORDS | {"maxLength": MAX_SESSION_ID, "description": "Never used for another run."}
_STATUS = choice(*LIVE, *ENDED)
_PATH = WORDS | {"description": "Relative to the run's workspace, with `/` between folders."}
_TIME = TEXT | {"format": "date-time"}

CAPABILITIES = _open(
    provides=_flags(PROVIDES),
    accepts=_flags(ACCEPTS),
    input_schema=_maybe(OBJECT, "A JSON Schema that every case's input must fit."),
)
RUN_REQUEST = _open(
    "input",
    "files",
    "metadata",
    input=ANY | {"description": "The case's input, unchanged."},
    model=TEXT,
    files=list_of(_open("name", "context", name=WORDS, context=TEXT, url=TEXT), empty=True),
    metadata=_open(
        "experiment_id",
        "case_id",
        "repetition",
        experiment_id=_maybe(TEXT, "Null in a harness check."),
        case_id=TEXT,
        repetition=COUNT | {"minimum": 1},
    ),
)
STARTED = _open("run_id", "status", run_id=_RUN_ID, status=_STATUS)
RUN = _open(
    "run_id",
    "status",
    run_id=_RUN_ID,
    status=_STATUS,
    answer=_maybe(TEXT, "What the agent told its user."),
    output=ANY | {"description": "Its structured result."},
    model=_maybe(TEXT, "The model that it used."),
    artifacts=_maybe(list_of(_open("path", path=_PATH), empty=True), "Files that are results."),
    error=_maybe(TEXT, "Why it failed."),
    duration_seconds=_maybe(AMOUNT, "How long it took. Without it, evalkit times the run."),
)
FILES = _open("files", files=list_of(_open("path", path=_PATH, size=COUNT), empty=True))
RUNS = _open(
    "runs",
    runs=list_of(
        _open("run_id", "status", "created_at", run_id=_RUN_ID, status=_STATUS, created_at=_TIME),
        empty=True,
    ),
    next_cursor=_maybe(TEXT, "Sent back as `cursor` for the next page. Left out on the last."),
)


def _json(schema: str) -> Json:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema}"}}}


def _parameter(name: str, place: str, schema: Json = TEXT) -> Json:
    return {"name": name, "in": place, "required": place == "path", "schema": schema}


def _operation(name: str, description: str, reply: Json, *parameters: Json) -> Json:
    return {
        "operationId": name,
        "description": description,
        "parameters": list(parameters),
        "responses": {"200": {"description": "Any 2xx status will do.", "content": reply}},
    }


def openapi() -> Json:
    id = _parameter("id", "path")
    parts = _open(
        "request",
        request={"$ref": "#/components/schemas/RunRequest"},
        files=list_of(TEXT | {"contentMediaType": "application/octet-stream"}),
    )
    start = _operation(
        "startRun",
        "Start one run in a fresh session. Answer 429 to have evalkit try again later.",
        _json("StartedRun"),
        _parameter("Idempotency-Key", "header"),
    )
    content = _json("RunRequest") | {"multipart/form-data": {"schema": parts}}
    window = [_parameter(name, "query", _TIME) for name in ("since", "until")]
    cursor, file = _parameter("cursor", "query"), _parameter("path", "path", _PATH)
    reads: dict[str, tuple[Any, ...]] = {
        "/capabilities": ("getCapabilities", "What the harness supports.", _json("Capabilities")),
        "/runs": ("listRuns", "With run_listing: newest first.", _json("Runs"), *window, cursor),
        "/runs/{id}": ("getRun", "Polled until the run has ended.", _json("Run"), id),
        "/runs/{id}/trajectory": ("getTrajectory", "With trajectory.", _json("Trajectory"), id),
        "/runs/{id}/files": ("listFiles", "With workspace.", _json("Files"), id),
        "/runs/{id}/files/{path}": ("getFile", "With workspace.", {"*/*": {}}, id, file),
    }
    paths = {route: {"get": _operation(*described)} for route, described in reads.items()}
    paths["/runs"]["post"] = start | {"requestBody": {"required": True, "content": content}}
    paths["/runs/{id}/stop"] = {"post": _operation("stopRun", "With stop: cancel it.", {}, id)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "evalkit Harness API", "version": "1"},
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "x-api-key"}},
            "schemas": {
                "Capabilities": CAPABILITIES,
                "RunRequest": RUN_REQUEST,
                "StartedRun": STARTED,
                "Run": RUN,
                "Files": FILES,
                "Runs": RUNS,
                "Trajectory": TRAJECTORY,
            },
        },
    }
