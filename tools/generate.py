"""Write the generated files: protobuf code and contracts/. With --check, fail if any is stale."""

import json
import sys
import tempfile
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc

ROOT = Path(__file__).resolve().parents[1]


def compile_protos(out: Path) -> FileDescriptorSet:
    """Write the Python modules under `out`; return the descriptors, which keep their comments."""
    sources = sorted(str(path) for path in (ROOT / "proto").rglob("*.proto"))
    includes = [f"-I{ROOT / 'proto'}", f"-I{resources.files('grpc_tools') / '_proto'}"]
    outputs = [f"--python_out={out}", f"--pyi_out={out}", f"--descriptor_set_out={out / 'set'}"]
    if protoc.main(["protoc", *includes, *outputs, "--include_source_info", *sources]):
        sys.exit("protoc failed")
    return FileDescriptorSet.FromString((out / "set").read_bytes())


def comments(descriptors: FileDescriptorSet) -> dict[str, str]:
    """The comment above each call, message and field, which becomes its OpenAPI description."""
    found = {}
    for file in descriptors.file:
        names: dict[tuple[int, ...], str] = {}
        for i, message in enumerate(file.message_type):
            names[4, i] = message.name
            names |= {(4, i, 2, j): f"{message.name}.{f.name}" for j, f in enumerate(message.field)}
        for i, service in enumerate(file.service):
            for j, method in enumerate(service.method):
                names[6, i, 2, j] = f"{service.name}.{method.name}"
        for place in file.source_code_info.location:
            if place.leading_comments and (name := names.get(tuple(place.path))):
                found[f"{file.package}.{name}"] = " ".join(place.leading_comments.split())
    return found


def pretty(document: object) -> bytes:
    return json.dumps(document, indent=2, ensure_ascii=False).encode() + b"\n"


def generated() -> Iterator[tuple[Path, bytes]]:
    with tempfile.TemporaryDirectory() as folder:
        descriptors = compile_protos(Path(folder))
        for path in sorted(Path(folder).rglob("*_pb2.py*")):
            yield ROOT / path.relative_to(folder), path.read_bytes()
    yield ROOT / "evalkit/rpc/v1/comments.json", pretty(comments(descriptors))

    # Imported only now, because they load the code that was written above.
    from evalkit.collector.mapping import document as mapping
    from evalkit.datasets.schemas import schemas
    from evalkit.domain.atif_shapes import accepted_schema
    from evalkit.evaluators.custom import custom_evaluator_schema
    from evalkit.gateway.openapi import openapi
    from evalkit.harness import contract as harness

    yield ROOT / "contracts/openapi.json", pretty(openapi())
    yield ROOT / "contracts/harness-api-v1.json", pretty(harness.openapi())
    yield ROOT / "contracts/mapping.json", pretty(mapping.json_schema())
    for kind, schema in schemas().items():
        yield ROOT / f"contracts/{kind}-file.json", pretty(schema)
    yield ROOT / "contracts/atif-accepted.json", pretty(accepted_schema())
    yield ROOT / "contracts/custom-evaluator.json", pretty(custom_evaluator_schema())


def main(check: bool) -> None:
    for path, content in generated():
        if path.exists() and path.read_bytes() == content:
            continue
        if check:
            sys.exit(f"{path.relative_to(ROOT)} is out of date; run `make generate`")
        path.write_bytes(content)


if __name__ == "__main__":
    main(check="--check" in sys.argv)
