"""The inputs that fuzzing starts from: the tests' recordings, the samples and the manual's."""

import gzip
import json
import re
import zlib
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path

import zstandard
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evalkit.collector.mapping.document import preset, preset_names
from evalkit.collector.otlp.json_format import from_protobuf, to_protobuf
from evalkit.domain import yamltext
from evalkit.domain.problems import Problems
from tests.support.recordings import RECORDINGS
from tests.support.sample_store import KEPT
from tests.support.trajectories import call, trajectory

ROOT = Path(__file__).parents[1]
SIGNALS = {"/v1/traces": ExportTraceServiceRequest, "/v1/logs": ExportLogsServiceRequest}
TRAJECTORY = trajectory(call("lookup", {"id": "A-1"}), metrics={"prompt_tokens": 9})
_LARGE = 60_000
_TEXT_ATTRIBUTE = re.compile(rb'"key": "([^"]*)", "value": (\{"stringValue": ".*?"\})')


def as_json(*values):
    return [json.dumps(value).encode() for value in values]


@cache
def _recorded():
    """For each framework, its two smallest recordings, as an export of each signal."""
    found = []
    for _, recordings in groupby(RECORDINGS, lambda recording: recording.prefix):
        runs = []
        for recording in recordings:
            runs.append(run := dict.fromkeys(SIGNALS, b""))
            for body, route, kind in recording.requests():
                run[route] += to_protobuf(SIGNALS[route], body) if "json" in kind else body
        found += sorted(runs, key=lambda run: len(run["/v1/traces"]))[:2]
    return [run for run in found if len(run["/v1/traces"]) < _LARGE]


def protobuf():
    return sorted((body for run in _recorded() for body in run.values() if body), key=len)


def otlp_json():
    return as_json(
        *(
            json.loads(from_protobuf(ExportTraceServiceRequest.FromString(run["/v1/traces"])))
            | json.loads(from_protobuf(ExportLogsServiceRequest.FromString(run["/v1/logs"])))
            for run in _recorded()
        )
    )


def payloads():
    """From each export, under each key, one short text that holds JSON or a repr."""
    found = {}
    for number, export in enumerate(otlp_json()):
        for key, value in _TEXT_ATTRIBUTE.findall(export):
            if len(value) < 3000 and re.match(rb".{17}(\{|\[|\w+\()", value):
                with suppress(ValueError):
                    found[number, key] = json.loads(value)["stringValue"].encode()
    return sorted(set(found.values()))


def compressed():
    return [pack(b"spans " * 50) for pack in (gzip.compress, zlib.compress, zstandard.compress)]


def trace_files():
    export, line = protobuf()[0], min(otlp_json(), key=len) + b"\n"
    framed = [len(body).to_bytes(4) + body for body in (export, zstandard.compress(export))]
    return [export, line * 2, *framed, gzip.compress(line), zstandard.compress(line), *atif()[:1]]


def atif():
    public = sorted(ROOT.glob("../shared/atif/*.json"))
    sound = [file.read_bytes() for file in public if "broken" not in file.name]
    return as_json(TRAJECTORY) + [text for text in sound if len(text) < _LARGE]


def mappings():
    return [preset(name) for name in preset_names()]


def yaml(*words):
    """The project's case files and the manual's examples that hold any of `words`."""
    files = [*ROOT.glob("cli/**/*.yaml"), *ROOT.glob("examples/**/*.yaml")]
    texts = [file.read_text() for file in sorted(files)]
    for page in sorted(ROOT.glob("docs/user/*.md")):
        texts += re.findall(r"(?s)```yaml\n(.*?)```", page.read_text())
    return [text.encode() for text in texts if any(word in text for word in words)]


def cases():
    found = []
    for text in yaml("- id:"):
        try:
            found += [d for d in yamltext.YamlFile("", text.decode()).documents if type(d) is list]
        except Problems:
            continue
    return [case for document in found for case in document if "input" in case]


def evaluators():
    schema = {"type": "object", "properties": {"a": {"pattern": "^x", "multipleOf": 0.5}}}
    configs = [case.get("evaluators") for case in cases()] + [
        {"number": {"value": 40, "relative_tolerance": 0.1, "pick": "any"}, "regex": ["[0-9]+"]},
        {"json_schema": schema, "json_subset": {"a": [1]}, "equals": True, "similarity": True},
        {"loops": {"max_repeats": 2}, "tool_errors": 0, "budget": {"cost": 1, "seconds": 2}},
        {"artifact_content": {"path": "*.md", "number": 1}, "artifact_exists": "a*"},
    ]
    answer = '{"a": 1234.5, "b": ["x"]}'
    return as_json(*({"config": c, "answer": answer, "expected": "40 EUR"} for c in configs))


def backups():
    with (KEPT / "0.1.0" / "store.backup").open("rb") as file:
        return [zstandard.ZstdDecompressor().stream_reader(file).read()]
