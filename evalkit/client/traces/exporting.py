"""Writes stored spans and log records in the layouts of the Collector's file exporter."""

import base64
from collections.abc import Callable
from typing import BinaryIO

import msgspec

from evalkit.client.api import Api
from evalkit.client.routes import path


class _Page(msgspec.Struct):
    json: list[msgspec.Raw]
    protobuf: list[str]
    spans: int
    log_records: int
    next_cursor: str | None


def export_traces(
    api: Api, agent: str, query: dict[str, str], file: BinaryIO, progress: Callable[[int], None]
) -> tuple[int, int]:
    """Return the numbers of spans and log records. `progress` is told the spans so far."""
    route = path("/api/agents/{}/traces/export", agent)
    spans = log_records = 0
    cursor: str | None = ""
    while cursor is not None:
        reply = api.request("GET", route, params=query | {"cursor": cursor})
        page = msgspec.json.decode(reply.content, type=_Page)
        for line in page.json:
            file.writelines((line, b"\n"))
        for body in map(base64.b64decode, page.protobuf):
            file.writelines((len(body).to_bytes(4, "big"), body))
        spans, log_records = spans + page.spans, log_records + page.log_records
        cursor = page.next_cursor
        progress(spans)
    return spans, log_records
