"""A target for each parser. It takes any bytes, and may raise only an `EvalkitError`."""

import asyncio
import io
import json
import tempfile
from collections import namedtuple
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import httpx
import msgspec
import zstandard

from evalkit.client import dataset_files, transfer
from evalkit.client.project import Project
from evalkit.client.traces import importing
from evalkit.collector import chunks
from evalkit.collector.ingest.packing import Job, pack_export
from evalkit.collector.mapping import messages, payloads
from evalkit.collector.mapping.document import check_mapping
from evalkit.collector.mapping.engine import compile_mapping
from evalkit.collector.mapping.reprs import with_reprs_read
from evalkit.collector.otlp.inflate import inflate
from evalkit.collector.queries import gaps, span_views, terms
from evalkit.collector.sessions import digest
from evalkit.collector.sessions.outline import Outline
from evalkit.collector.sessions.summary import summarise
from evalkit.collector.trajectory.builder import build_trajectory
from evalkit.collector.trajectory.session import ReadTrace, Session
from evalkit.datasets.inputs import input_faults
from evalkit.domain import imported, jsontext, times, yamltext
from evalkit.domain.atif import read_atif
from evalkit.domain.cases import Case
from evalkit.domain.errors import EvalkitError, Invalid
from evalkit.domain.transcript import transcript
from evalkit.evaluators import custom, endpoint, judge, scoring
from evalkit.evaluators.config import check_evaluators
from evalkit.evaluators.questions import Question
from evalkit.gateway.mcp import protocol
from evalkit.gateway.web.conversation import lay_out
from evalkit.harness import collecting
from evalkit.harness.client import Harness
from evalkit.harness.listing import read_listing
from evalkit.harness.transport import Transport
from evalkit.server.config import Config
from evalkit.services import redaction
from evalkit.services.prices import Prices
from evalkit.services.run_redaction import redact_artifact
from evalkit.storage.backup_files import read_backup
from fuzz import seeds
from fuzz.seeds import as_json
from tests.support.model import ruling, says
from tests.support.scoring import EVERYTHING

_AUTO, _PRICES = b'{"extends":"auto"}', Prices(())
_RULES = msgspec.json.encode(redaction.Rules(["email", "*_token"], [r"\d{3}"], "salt"))
_FOLDER = tempfile.TemporaryDirectory()
_LOOP = asyncio.Runner()


def _saved(name, data):
    path = Path(_FOLDER.name, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def _fields(data, **types):
    """For a target that takes several values, as one JSON object."""
    try:
        given = jsontext.loads(data)
        return [msgspec.convert(given[name], kind) for name, kind in types.items()]
    except (ValueError, LookupError, TypeError):
        raise Invalid("not this target's input") from None


def _use_trajectory(document):
    transcript(document), lay_out(document), imported.digest_document(document)
    jsontext.dumps(document)


def _reraise(*_):
    raise


# The digest keeps a span that it cannot read, and only logs why.
@patch.object(digest, "_report_once", _reraise)
def export(data, json=False, mapping=_AUTO, rules=None):
    """From an export's bytes to all that is shown of its sessions."""
    by_trace, compiled = {}, compile_mapping(mapping)
    for logs in (False, True):
        with suppress(EvalkitError):
            for chunk in pack_export(Job(mapping, logs, json, rules), data).chunks:
                chunks.unpack_digest(chunk.packed_digest)
                by_trace.setdefault(chunk.trace_id, []).append(chunk)
    try:
        traces = [ReadTrace(chunks.unpack(*stored), compiled) for stored in by_trace.items()]
        for name in {name for trace in traces for name in trace.sessions}:
            session = Session.among(traces, [name], (), compiled)
            outline = Outline(shares := [turn.facts for turn in session.turns])
            summarise(1, name, shares, _PRICES)
            if document := build_trajectory(session, "agent", _PRICES):
                _use_trajectory(read_atif(document))
            list(gaps.session_gaps(session, outline, document, _PRICES, "agent"))
            list(span_views.span_readings(session, outline))
            list(map(span_views.span_contents, map(session.span, session.turn_of)))
    except EvalkitError as error:
        raise AssertionError(f"what was accepted cannot be read: {error}") from error


def payload(data):
    text = data.decode(errors="replace")
    payloads.prose(text), payloads.is_hollow(text), payloads.result_of(text)
    for value in (
        text,
        payloads.parse_whole_or_cut(text)[0],
        with_reprs_read(payloads.parse(text)),
    ):
        messages.read_calls(value), payloads.result_of(value), payloads.arguments_of(value)
        if read := messages.read_messages(value, "assistant"):
            messages.as_reply(read)


def compression(data):
    for encoding in ("gzip", "deflate", "zstd"):
        with suppress(EvalkitError):
            inflate(data, encoding)


def trace_file(data):
    list(importing._read_file(_saved("traces", data), True, importing.Report()))


def atif(data):
    _use_trajectory(document := read_atif(data))
    with suppress(RecursionError):  # Its callers see to that.
        _use_trajectory(redaction.Redactor(_RULES).trajectory(document))


def mapping(data):
    (given,) = _fields(b'{"mapping":%b}' % data, mapping=Any)
    stored, recorded = check_mapping(jsontext.dumps(given)), seeds.protobuf()
    export(recorded[len(data) % len(recorded)], mapping=stored)


def case_file(data, name="orders.yaml"):
    folder = _saved(f"{Path(name).stem}/{name}", data).parent
    for dataset in dataset_files.read_datasets([folder], Project()):
        written = jsontext.loads(jsontext.dumps(dataset.upload()))
        if not dataset.problems:
            assert yamltext.YamlFile("", yamltext.dumps(written["cases"])).documents


def sheet(data, name):
    transfer.import_file(_saved(name, data), Path(_FOLDER.name, "imported.yaml"), [], True)


def search(data):
    text = data.decode(errors="replace")
    with suppress(ValueError):
        times.to_iso(times.from_typed(text, 10**18))
    endpoint.asked_wait({"retry-after": text})
    terms._beginnings(text)


def evaluators(data):
    config, answer, expected = _fields(data, config=Any, answer=str, expected=Any)
    if check_evaluators(config):
        return
    files = [scoring.Artifact.of("a.md", answer.encode())]
    run = scoring.Run(answer, None, None, read_atif(seeds.TRAJECTORY), files, 1.0)
    work = scoring.Scorer(EVERYTHING).score(config, scoring.Case("a", {}, expected), run)
    # An evaluator's crash is reported as its error, in Python's words and not in ours.
    with patch.object(scoring, "_broke", _reraise):
        _LOOP.run(work)


def judge_reply(data):
    question, reply = Question("?", {"answer": ["Hi"]}), endpoint.Reply(200, data.decode("l1"), {})
    with suppress(judge._NoVerdict):
        content, _ = judge._read_completion(reply, question.messages(100), [])
        with suppress(ValueError):
            question.read(content)
    custom._read_result("check", *_fields(b'{"reply":%b}' % data, reply=Any), None)


def harness_reply(data):
    async def calls():
        harness = Harness("http://harness.invalid", "key")
        await read_listing(harness, None, None)
        for call in (harness.start({}, [], "key", 1), harness.status("r")):
            with suppress(EvalkitError):
                await call
        with suppress(EvalkitError):
            for file in collecting.listing(await harness.files("r"))["files"]:
                await harness.download("r", file["path"], io.BytesIO(), 1)
        if schema := (await harness.capabilities()).input_schema:
            list(input_faults(schema, [Case("a", {"question": "Hi", "count": 3})]))

    lane = httpx.MockTransport(lambda _: httpx.Response(200, stream=httpx.ByteStream(data)))
    with patch.object(Transport, "_new_lane", lambda _: lane):
        _LOOP.run(calls())


def redaction_rules(data):
    keys, patterns, value = _fields(data, keys=list[str], patterns=list[str], value=Any)
    redaction.check_rules(keys, patterns)
    if jsontext.nests_past(value, 250):
        return  # The API refuses it first.
    redaction.Redactor(msgspec.json.encode(redaction.Rules(keys, patterns, "salt"))).value(value)


def backup(data):
    for content in (data, zstandard.compress(data)):
        with suppress(EvalkitError):
            list(read_backup(_saved("backup", content)))


def mcp(data):
    async def nothing(*_, **__):
        raise Invalid("there is no server")

    async def app(scope, receive, send):
        reader = SimpleNamespace(get=nothing)
        await protocol.serve(scope | {"state": {"reader": reader}}, receive, send, [])

    headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    request = httpx.Request("POST", "http://evalkit.invalid/mcp", content=data, headers=headers)
    reply = _LOOP.run(httpx.ASGITransport(app).handle_async_request(request))
    assert reply.status_code < 500, _LOOP.run(reply.aread())


_CSV = b'id,question,expected,tags,evaluators.regex\r\na,"Why, ""A""?",1.10,"x,y","[""a""]"\r\n'
_RUN = {"run_id": "r", "status": "completed", "created_at": "2027-01-31T09:30:00Z"}
_SCHEMA = {"properties": {"question": {"pattern": "^H"}, "count": {"multipleOf": 2}}}
_HARNESS = _RUN | {"runs": [_RUN], "files": [{"path": "a/b", "size": 1}], "input_schema": _SCHEMA}
_REDACTED = {"keys": ["a.b*"], "patterns": [r"(\d{3})+"], "value": {"a": '{"b": "id=123"}'}}
_CALL = {"name": "list_runs", "arguments": {"agent": "a", "limit": 1}}
_CLIENT = {"protocolVersion": "2025-06-18", "capabilities": {}}
_CLIENT["clientInfo"] = {"name": "a", "version": "1"}
_RPC = [
    {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    for method, params in (("tools/call", _CALL), ("initialize", _CLIENT))
]

Target = namedtuple("Target", "run seeds")
TARGETS = {
    "otlp_protobuf": Target(export, seeds.protobuf),
    "otlp_json": Target(lambda data: export(data, json=True), seeds.otlp_json),
    "otlp_redacted": Target(lambda data: export(data, True, rules=_RULES), seeds.otlp_json),
    "payload": Target(payload, seeds.payloads),
    "compression": Target(compression, seeds.compressed),
    "trace_file": Target(trace_file, seeds.trace_files),
    "atif": Target(atif, seeds.atif),
    "mapping": Target(mapping, seeds.mappings),
    "case_yaml": Target(case_file, lambda: seeds.yaml("- id:")),
    "case_values": Target(case_file, lambda: as_json(*([case] for case in seeds.cases()))),
    "dataset_yaml": Target(lambda d: case_file(d, "dataset.yaml"), lambda: seeds.yaml("defaults:")),
    "fixtures_yaml": Target(lambda d: case_file(d, "fixtures.yaml"), lambda: seeds.yaml("sha256:")),
    "case_jsonl": Target(lambda data: sheet(data, "a.jsonl"), lambda: as_json(*seeds.cases())),
    "case_csv": Target(lambda data: sheet(data, "a.csv"), lambda: [_CSV]),
    "evalkit_yaml": Target(
        lambda data: Project._load(_saved("project/evalkit.yaml", data)),
        lambda: _both_ways(seeds.yaml("credentials:", "gate:")),
    ),
    "server_config": Target(
        lambda data: Config(_saved("server.yaml", data), {}).path("data_dir"),
        lambda: _both_ways([b"data_dir: ~/a\n", *seeds.yaml("database_url:")]),
    ),
    "search_and_times": Target(
        search, lambda: [b"2h 30m ago", b"2027-01-31T09:30Z", b"Wed, 21 Oct 2026 07:28:00 GMT"]
    ),
    "evaluators": Target(evaluators, seeds.evaluators),
    "judge_reply": Target(
        judge_reply, lambda: as_json(says(ruling("pass")), {"score": 0.5, "reason": "So so"})
    ),
    "harness_reply": Target(harness_reply, lambda: as_json(_HARNESS)),
    "redaction_rules": Target(redaction_rules, lambda: as_json(_REDACTED)),
    "redacted_artifact": Target(
        lambda data: redact_artifact(io.BytesIO(data), redaction.Redactor(_RULES)),
        lambda: [b'id,email\n1,"a@b"\n', b"<email>a</email> a_token=('b', 1)", b'{"email": 1}\n'],
    ),
    "backup": Target(backup, seeds.backups),
    "mcp": Target(mcp, lambda: as_json(*_RPC)),
}


def _both_ways(texts):
    """JSON is YAML too, and is changed a value at a time."""
    values = [yamltext.YamlFile("", text.decode()).documents[0] for text in texts]
    return texts + [json.dumps(value).encode() for value in values]
