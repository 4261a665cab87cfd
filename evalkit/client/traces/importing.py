"""Sends trace files to the collector through its OTLP routes, as an exporter would."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalkit.client import routes
from evalkit.client.api import Api
from evalkit.client.files import shown
from evalkit.client.light_httpx import httpx
from evalkit.client.traces import wire
from evalkit.client.traces.layouts import CutShort, NotTraces, read_records
from evalkit.client.traces.parts import LOGS, METRICS, PART_BYTES, Part, parts_of, request_body
from evalkit.domain import jsontext
from evalkit.domain.defaults import DELETED_TRACE, MAX_BODY_BYTES
from evalkit.domain.errors import EvalkitError, Invalid, Unavailable, error_for
from evalkit.domain.terminal import counted

_IN_FLIGHT = 3
_RETRY_SECONDS = (0.5, 1, 2, 4, 8)
_ENVELOPE_BYTES = 64


@dataclass
class Report:
    files: int = 0
    accepted: Counter[str] = field(default_factory=Counter)
    """By what a `Part` holds. Records that the server already had are counted too."""
    rejected: Counter[str] = field(default_factory=Counter)
    """Records that the server would not keep, by its reason."""
    dropped: int = 0
    """Those of the accepted records that belong to a deleted trace."""
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class OtlpApi(Api):
    """The OTLP routes refuse with a google.rpc.Status, in the request's encoding."""

    def _refusal(self, reply: httpx.Response) -> EvalkitError:
        if reply.request.url.path.endswith(("/v1/traces", "/v1/logs")):
            try:
                if message := _read_reply(reply, "message", 2):
                    text = message if isinstance(message, str) else bytes(message).decode()
                    return error_for(reply.status_code, text)
            except (ValueError, AttributeError):
                pass  # a proxy's own page
        return super()._refusal(reply)


def find_files(paths: Sequence[Path]) -> dict[Path, bool]:
    """Each file, and whether it was named itself. Folders' hidden entries are left out."""
    files: dict[Path, bool] = {}
    for given in paths:
        given.stat()
        if not given.is_dir():
            files[given] = True
            continue
        for path in sorted(given.rglob("*")):
            if path.is_file() and not any(p.startswith(".") for p in path.relative_to(given).parts):
                files.setdefault(path, False)
    return files


def import_files(
    api: OtlpApi, agent: str, files: dict[Path, bool], progress: Callable[[int], None]
) -> Report:
    """A faulty file does not stop the others. `progress` is told the bytes read so far."""
    report, done, before = Report(), 0, _dropped_as_deleted(api, agent)
    with ThreadPoolExecutor(_IN_FLIGHT) as pool:
        sender = _Sender(api, agent, pool, report)
        for path, named in files.items():
            for part, place in _read_file(path, named, report):
                sender.add(path, part)
                progress(done + place)
            done += path.stat().st_size
        sender.finish()
    if dropped := _dropped_as_deleted(api, agent) - before:
        report.dropped = dropped
        report.errors.append(
            f"left out {counted(dropped, 'record')} of traces that were deleted in the last 24 "
            "hours; import them once that time has passed"
        )
    return report


def _dropped_as_deleted(api: OtlpApi, agent: str) -> int:
    """The collector finds these as it commits, which is too late for an export's reply."""
    refusals = api.get(routes.path("/api/agents/{}/traces/check", agent))["refusals"]
    return sum(each["count"] for each in refusals if each["cause"] == DELETED_TRACE)


def _read_file(path: Path, named: bool, report: Report) -> Iterator[tuple[Part, int]]:
    number, metrics = 1, 0
    try:
        with path.open("rb") as file:
            written_at = path.stat().st_mtime_ns
            for record in read_records(file):
                for part in parts_of(record, written_at):
                    if len(part.body) + _ENVELOPE_BYTES > MAX_BODY_BYTES:
                        limit = f"{MAX_BODY_BYTES >> 20} MiB"
                        report.errors.append(
                            f"{shown(path)}: left out a span, log record or trajectory that is "
                            f"over the limit of {limit}"
                        )
                    elif part.holds == METRICS:
                        metrics += part.records
                    else:
                        yield part, file.tell() if file.seekable() else 0
                number += 1
    except (ValueError, Invalid, OSError) as error:
        _note_fault(shown(path), named, number, error, report)
    else:
        report.files += 1
    if metrics:
        report.notes.append(f"{shown(path)}: left out {counted(metrics, 'metric')}")


def _note_fault(name: str, named: bool, number: int, error: Exception, report: Report) -> None:
    if number == 1 and isinstance(error, NotTraces) and not named:
        report.notes.append(f"{name}: skipped, as {error}")
    elif number == 1:
        report.errors.append(f"{name}: {'it is cut short' if type(error) is CutShort else error}")
    elif isinstance(error, CutShort):
        report.files += 1
        report.notes.append(
            f"{name}: left out record {number:,}, as {error}; if the file is still being "
            "written, import it again later"
        )
    else:
        report.errors.append(f"{name}: stopped at record {number:,}: {error}")


class _Sender:
    """Gathers parts into requests, and keeps a few of those under way."""

    def __init__(self, api: OtlpApi, agent: str, pool: ThreadPoolExecutor, report: Report) -> None:
        self._api, self._agent, self._pool, self._report = api, agent, pool, report
        self._waiting: dict[tuple[str, bool], list[tuple[Path, Part]]] = {}
        self._sizes: Counter[tuple[str, bool]] = Counter()
        self._sent: deque[tuple[list[tuple[Path, Part]], Future[tuple[int, str]]]] = deque()

    def add(self, path: Path, part: Part) -> None:
        kind = (part.holds, part.json)
        if kind in self._waiting and self._sizes[kind] + len(part.body) > PART_BYTES:
            self._send(kind)
        self._waiting.setdefault(kind, []).append((path, part))
        self._sizes[kind] += len(part.body)

    def finish(self) -> None:
        for kind in list(self._waiting):
            self._send(kind)
        while self._sent:
            self._settle()

    def _send(self, kind: tuple[str, bool]) -> None:
        while len(self._sent) >= _IN_FLIGHT:
            self._settle()
        del self._sizes[kind]
        self._submit(self._waiting.pop(kind))

    def _submit(self, batch: list[tuple[Path, Part]]) -> None:
        self._sent.append((batch, self._pool.submit(self._post, [part for _, part in batch])))

    def _settle(self) -> None:
        batch, future = self._sent.popleft()
        try:
            rejected, reason = future.result()
        except Invalid as error:
            if half := len(batch) // 2:  # to find the part at fault, and keep the others
                self._submit(batch[:half])
                self._submit(batch[half:])
                return
            path, part = batch[0]
            message = f"{shown(path)}: left out {counted(part.records, 'record')}: {error}"
            self._report.errors.append(message)
            return
        self._report.accepted[batch[0][1].holds] += sum(p.records for _, p in batch) - rejected
        if rejected:
            self._report.rejected[reason] += rejected

    def _post(self, parts: list[Part]) -> tuple[int, str]:
        """The number of records that were rejected, and why."""
        route = "/v1/logs" if parts[0].holds == LOGS else "/v1/traces"
        media_type = "application/json" if parts[0].json else "application/x-protobuf"
        headers = {"content-type": media_type, "x-evalkit-agent": self._agent}
        body = request_body(parts)
        for pause in (*_RETRY_SECONDS, None):
            try:
                reply = self._api.request("POST", route, content=body, headers=headers)
                break
            except Unavailable as error:
                if pause is None:
                    raise Unavailable(f"{error}; importing again stores nothing twice") from None
                time.sleep(pause)
        return _partial_success(reply)


def _partial_success(reply: httpx.Response) -> tuple[int, str]:
    partial = _read_reply(reply, "partialSuccess", 1)
    if isinstance(partial, dict):
        count = partial.get("rejectedSpans") or partial.get("rejectedLogRecords") or 0
        return int(count), partial.get("errorMessage", "")
    found = {number: value for number, _, value in wire.fields(partial or memoryview(b""))}
    return found.get(1, 0), bytes(found.get(2, b"")).decode()


def _read_reply(reply: httpx.Response, name: str, number: int) -> Any:
    """One field, by its name in JSON and its number in protobuf."""
    if "protobuf" not in reply.headers.get("content-type", ""):
        return jsontext.loads(reply.content).get(name)
    return next((v for n, _, v in wire.fields(memoryview(reply.content)) if n == number), None)
