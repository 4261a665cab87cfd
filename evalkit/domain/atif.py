"""Reading ATIF: any v1 document comes out as strict v1.8."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NoReturn

from evalkit.domain import atif_shapes as shapes
from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.shapes import Path, dotted, problems

VERSION = "ATIF-v1.8"
MAX_NESTING = 32
"""Levels of sub-agents."""
MAX_ARGUMENT_DEPTH, _MAX_DEPTH = 100, 200

_READABLE = re.compile(r"(?:ATIF-)?v?1\.[0-8]", re.IGNORECASE)
_AGENT_ONLY = ("model_name", "reasoning_effort", "reasoning_content", "tool_calls", "metrics")
_MEDIA_TYPES = {
    "image": {f"image/{kind}" for kind in ("jpeg", "png", "gif", "webp")},
    "audio": {f"audio/{k}" for k in ("wav", "mpeg", "mp4", "aac", "ogg", "flac", "webm", "aiff")},
}
_MEDIA_ALIASES = {"image/jpg": "image/jpeg", "audio/mp3": "audio/mpeg", "audio/x-wav": "audio/wav"}


def read_atif(value: Any) -> Json:
    """Read a document, or its JSON text or bytes, without changing it.

    What v1.8 has no place for moves into the nearest `extra`. A field of the wrong type, or a
    reference to a sub-agent that is not there, raises Invalid with the field's path.
    """
    if isinstance(value, Mapping):
        try:
            # Through JSON, so that the result shares nothing with `value` and can be stored.
            value = jsontext.dumps(dict(value))
        except (TypeError, RecursionError) as error:
            _refuse((), f"it cannot be written as JSON: {error}")
    if isinstance(value, str | bytes):
        value = _parse(value)
    if jsontext.nests_past(value, _MAX_DEPTH):
        _refuse((), f"it is nested {_MAX_DEPTH} levels deep or more")
    return _trajectory(value, ())


def decode_arguments(arguments: Any) -> Json | None:
    """Models write arguments as JSON text. None if that holds no object."""
    if isinstance(arguments, str):
        try:
            arguments = jsontext.loads(arguments.strip() or "{}")
        except ValueError:
            return None
        if jsontext.nests_past(arguments, MAX_ARGUMENT_DEPTH):
            return None
    return arguments if isinstance(arguments, dict) else None


def _refuse(path: Path, message: str) -> NoReturn:
    raise Invalid(f"invalid ATIF{f' at {dotted(path)}' if path else ''}: {message}")


def _parse(text: str | bytes) -> Any:
    try:
        return jsontext.loads(text)
    except ValueError as error:
        try:
            # Version 2 is one JSON record a line, and the first names the version.
            first = jsontext.loads(text.splitlines()[0])
        except (ValueError, IndexError):
            first = None
        _check_version(first, ())
        _refuse((), f"it is not JSON: {error}")


def _check_version(document: Any, path: Path) -> None:
    if isinstance(document, dict) and document.get("type") == "meta":
        document = document.get("meta")
    version = document.get("schema_version") if isinstance(document, dict) else None
    if isinstance(version, str) and not _READABLE.fullmatch(version):
        _refuse(
            path,
            f"this is {version}, and evalkit reads ATIF-v1.0 to {VERSION}; write it as {VERSION}, "
            "for instance with the atif package's downgrade_to_v1",
        )


def _known(value: Json, shape: Json) -> Json:
    """Without nulls, and with the keys that ATIF lacks under `extra`."""
    fields = shape["properties"]
    kept: Json = {}
    unknown: Json = {}
    for key, item in value.items():
        if item is not None:
            whole = key in fields and "integer" in fields[key].get("type", ())
            (kept if key in fields else unknown)[key] = int(item) if whole else item
    if unknown:
        kept["extra"] = unknown | kept.get("extra", {})
    return kept


def _set_aside(value: Json, key: str) -> None:
    value.setdefault("extra", {})[key] = value.pop(key)


def _trajectory(value: Any, path: Path) -> Json:
    if len(path) > 2 * MAX_NESTING:
        _refuse((), f"sub-agents are nested more than {MAX_NESTING} deep")
    _check_version(value, path)
    for problem in problems(shapes.TRAJECTORY, value, path):
        _refuse(*problem)
    document: Json = _known(value, shapes.TRAJECTORY) | {"schema_version": VERSION}
    agent = document["agent"] = _known(document["agent"], shapes.AGENT)
    agent.update({key: agent.get(key) or "unknown" for key in ("name", "version")})
    if "final_metrics" in document:
        document["final_metrics"] = _known(document["final_metrics"], shapes.FINAL_METRICS)
    embedded = _subagents(document.pop("subagent_trajectories", []), path)
    if embedded:
        document["subagent_trajectories"] = list(embedded.values())
    document["steps"] = [
        _step(step, (*path, "steps", index), embedded) | {"step_id": index + 1}
        for index, step in enumerate(document["steps"])
    ]
    return document


def _subagents(values: list[Any], path: Path) -> dict[str, Json]:
    embedded: dict[str, Json] = {}
    for index, value in enumerate(values):
        place = (*path, "subagent_trajectories", index)
        subagent = _trajectory(value, place)
        name = subagent.setdefault("trajectory_id", f"subagent-{index + 1}")
        if embedded.setdefault(name, subagent) is not subagent:
            _refuse((*place, "trajectory_id"), f'two sub-agents have the id "{name}"')
    return embedded


def _step(value: Json, path: Path, embedded: dict[str, Json]) -> Json:
    step = _known(value, shapes.STEP)
    step["message"] = _content(step.get("message", ""), (*path, "message"))
    if "timestamp" in step:
        try:
            datetime.fromisoformat(step["timestamp"])
        except ValueError:
            _refuse((*path, "timestamp"), f'"{step["timestamp"]}" is not an ISO 8601 time')
    if step["source"] != "agent":
        if step.get("tool_calls"):
            _refuse((*path, "tool_calls"), f"a {step['source']} step cannot call tools")
        for key in filter(step.__contains__, _AGENT_ONLY):
            _set_aside(step, key)
    elif step.get("llm_call_count") == 0 and step.keys() & {"metrics", "reasoning_content"}:
        _set_aside(step, "llm_call_count")
    if "metrics" in step:
        step["metrics"] = _known(step["metrics"], shapes.METRICS)
    calls = step.get("tool_calls", [])
    calls[:] = [_call(call, (*path, "tool_calls", index)) for index, call in enumerate(calls)]
    if "observation" in step:
        call_ids = {call["tool_call_id"] for call in calls}
        step["observation"] = {
            "results": [
                _result(result, (*path, "observation", "results", index), call_ids, embedded)
                for index, result in enumerate(step["observation"].get("results") or [])
            ]
        }
    return step


def _call(value: Json, path: Path) -> Json:
    call: Json = {"tool_call_id": f"call-{path[-3]}-{path[-1]}"} | _known(value, shapes.TOOL_CALL)
    arguments = decode_arguments(call.get("arguments", {}))
    if arguments is None:
        # The model wrote broken JSON. That is a fact about the run, not a fault in the document.
        call.setdefault("extra", {})["raw_arguments"] = call["arguments"]
    return call | {"arguments": arguments or {}}


def _result(value: Json, path: Path, call_ids: set[str], embedded: dict[str, Json]) -> Json:
    result = _known(value, shapes.RESULT)
    if "source_call_id" in result and result["source_call_id"] not in call_ids:
        _set_aside(result, "source_call_id")
    if "content" in result:
        content = result["content"]
        is_parts = content != [] and not problems(shapes.CONTENT, content)
        result["content"] = _content(content, (*path, "content")) if is_parts else _json(content)
    given = result.pop("subagent_trajectory_ref", [])
    # Before v1.2 there was one reference, not a list.
    kept: list[Json] = []
    aside: list[Json] = []
    for index, item in enumerate([given] if isinstance(given, dict) else given):
        reference = _reference(item, (*path, "subagent_trajectory_ref", index), embedded)
        usable = reference.keys() & {"trajectory_id", "trajectory_path"}
        (kept if usable else aside).append(reference)
    if aside:
        result.setdefault("extra", {})["subagent_trajectory_ref"] = aside
    return result | ({"subagent_trajectory_ref": kept} if kept else {})


def _json(content: Any) -> str:
    return jsontext.dumps(content).decode()


def _reference(value: Json, path: Path, embedded: dict[str, Json]) -> Json:
    reference = _known(value, shapes.REFERENCE)
    if "trajectory_path" in reference:
        return reference
    if "trajectory_id" in reference and (name := reference["trajectory_id"]) not in embedded:
        _refuse((*path, "trajectory_id"), f'no trajectory "{name}" is in subagent_trajectories')
    return reference


def _content(content: str | list[Json], path: Path) -> str | list[Json]:
    if isinstance(content, str):
        return content
    return [_part(part, (*path, index)) for index, part in enumerate(content)]


def _part(part: Json, path: Path) -> Json:
    kind = part["type"]
    needed = "text" if kind == "text" else "source"
    if part.get(needed) is None:
        _refuse(path, f'"{needed}" is missing')
    if kind == "text":
        return {"type": "text", "text": part["text"]}
    given = part["source"]
    media_type = given["media_type"].lower()
    source = {"media_type": _MEDIA_ALIASES.get(media_type, media_type), "path": given["path"]}
    if source["media_type"] not in _MEDIA_TYPES[kind] or not source["path"]:
        return {"type": "text", "text": f"[{media_type}: {given['path']}]"}
    if kind == "audio" and given.get("duration_sec") is not None:
        source["duration_sec"] = given["duration_sec"]
    return {"type": kind, "source": source}
