"""`evalkit traces import` and `export`, and reading history again with a new mapping."""

import json
from pathlib import Path

from benchmarks.common import Bench
from tests.support.spans import NEW_YEAR, SECOND, export_of, order_lookup

SESSIONS_AN_EXPORT = 128


def write_spans(file, names):
    """As the Collector's file exporter does in protobuf. Each name gets a trace of four spans."""
    with file.open("wb") as stream:
        for first in range(0, len(names), SESSIONS_AN_EXPORT):
            some = enumerate(names[first : first + SESSIONS_AN_EXPORT], first)
            traces = [order_lookup(name, NEW_YEAR + 10 * n * SECOND) for n, name in some]
            body = export_of([span for trace in traces for span in trace.spans])
            stream.write(len(body).to_bytes(4, "big") + body)


def write_documents(folder, trajectory, count):
    folder.mkdir()
    for number in range(count):
        document = trajectory | {"session_id": f"atif-{number}"}
        (folder / f"{number}.json").write_text(json.dumps(document, indent=2))


def main():
    with Bench(__doc__) as bench:
        first, second, third = (bench.agent() for _ in range(3))
        spans, files = 4 * bench.scaled(12_800), bench.scaled(2000)

        def row(name, count, words):
            bench.once(name, bench.command("traces", *words.split()), count)

        write_spans(Path("in.pb"), [f"chat-{number}" for number in range(spans // 4)])
        for name, words in {
            "import protobuf": f"import {first.agent} in.pb",
            "import protobuf again": f"import {first.agent} in.pb",
            "export protobuf": f"export {first.agent} -o out.pb",
            "export JSON lines": f"export {first.agent} -o out.jsonl",
            "import JSON lines": f"import {second.agent} out.jsonl",
            "read again with a new mapping": f"mapping push {second.agent} openinference --wait",
        }.items():
            row(f"{spans:,} spans: {name}", spans, words)
        write_documents(Path("atif"), first.trajectory("chat-0"), files)
        row(f"{files:,} ATIF files: import", files, f"import {third.agent} atif")
        assert [each.totals()["spans"] for each in (first, second, third)] == [spans, spans, files]


if __name__ == "__main__":
    main()
