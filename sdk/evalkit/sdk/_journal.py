"""Holds an SDK run on disk for the moment between its end and the server's commit."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from evalkit.client.api import Api
from evalkit.client.login import home
from evalkit.client.routes import path
from evalkit.domain import jsontext
from evalkit.domain.errors import EvalkitError
from evalkit.domain.jsontext import Json
from evalkit.domain.runs import Run
from evalkit.runs.launch import Work

if TYPE_CHECKING:
    from evalkit.sdk._run_spans import RunSpans

_read_entry = msgspec.json.Decoder(tuple[Run, bytes]).decode


class FileJournal:
    """A line for each run, with its spans. It outlasts a killed process, which needs no fsync."""

    def __init__(self, experiment: Json, spans: "RunSpans | None") -> None:
        self._experiment, self._spans = experiment, spans
        self._file = home() / "unsent" / path("{}.jsonl", experiment["experiment_id"])
        self._descriptor: int | None = None

    def keep(self, run: Run, alone: bool) -> bool:
        try:
            line = b"\n" + jsontext.dumps((run, self._spans.take(run) if self._spans else b""))
            if self._descriptor is None:
                home().mkdir(mode=0o700, exist_ok=True)
                self._file.parent.mkdir(exist_ok=True)
                flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
                self._descriptor = os.open(self._file, flags, 0o600)
            if alone:
                os.ftruncate(self._descriptor, 0)
            return os.write(self._descriptor, line) == len(line)
        except Exception:  # Such as a read-only home, or a span that the sender will report.
            return False

    def close(self, *, all_stored: bool) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        if all_stored:
            with suppress(OSError):
                self._file.unlink()

    def replay(self, api: Api, work: Work) -> Work:
        """Store what a killed attempt left here, and return the work that then remains."""
        route = path("/api/experiments/{}/runs", self._experiment["experiment_id"])
        headers = {
            "content-type": "application/x-protobuf",
            "x-evalkit-agent": self._experiment["agent"],
        }
        missing, recovered = dict.fromkeys(work.missing), []
        unfinished = {*work.missing, *work.unsettled}
        for run, spans in self._entries():
            if run.slot not in unfinished:
                continue
            # A run that cannot be stored whole is run again.
            with suppress(EvalkitError):
                if spans:
                    api.request("POST", "/v1/traces", content=spans, headers=headers)
                if run.slot in missing:
                    api.post(route, {"attempt": self._experiment["attempt"], "runs": [run]})
                    del missing[run.slot]
                    recovered.append(run.slot)
        return replace(work, missing=list(missing), unsettled=work.unsettled + recovered)

    def _entries(self) -> list[tuple[Run, bytes]]:
        entries = []
        with suppress(OSError):
            for line in self._file.read_bytes().splitlines():
                with suppress(msgspec.DecodeError):  # The kill cut this line short.
                    entries.append(_read_entry(line))
        return entries
