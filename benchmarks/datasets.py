"""Lint, sync, review, CSV and fixtures as whole commands, and a dataset's pages."""

import hashlib
import os
from pathlib import Path

from benchmarks.common import Bench
from evalkit.client import pages
from tests.support.datasets import write

CASES_A_FILE = 100
FIXTURE_MB = 200
CASE = """\
- id: late-refund-{n}
  input: {{question: "Order A-{n} never came. Can I have my money back?"}}
  expected: A refund of {n} EUR arrives within five days.
  tags: [smoke]
  timeout: 300
  evaluators:
    contains: ["{n} EUR"]
    tool_calls:
      match: in_order
      calls: [{{name: lookup_order, arguments: {{id: A-{n}}}}}, {{name: refund}}]
    forbidden_tools: [delete_order]
    budget: {{tokens: 20000}}
    rubric: ["Says when the money arrives"]
"""


def time_cases(bench, count):
    name = f"support{count}"
    for first in range(0, count, CASES_A_FILE):
        numbers = range(first, min(first + CASES_A_FILE, count))
        file = Path(name, f"topic{first // CASES_A_FILE % 10}", f"{first}.yaml")
        write(file, "".join(CASE.format(n=n) for n in numbers))
    dataset = f"{name}@dev"
    bench.command("datasets", "create", f"{name}@prod")()
    for row, words in {
        "lint --offline": f"lint {name} --offline",
        "lint": f"lint {name} --workspace dev",
        "first sync": f"sync {name} --workspace dev",
        "sync, unchanged": f"sync {name} --workspace dev",
        "datasets list": f"datasets list {dataset}",
        "approve and promote all": f"review approve {dataset} --all",
        "review show": f"review show {dataset} late-refund-0",
        "export to CSV": f"datasets export {dataset} {name}.csv",
        "import from CSV": f"datasets import {name}.csv {name}-copy",
    }.items():
        bench.once(f"{count:,} cases: {row}", bench.command(*words.split()))
    for row, work in {
        "API, the cases": bench.get(f"/api/datasets/{dataset}/cases"),
        "page, the dataset": bench.page(pages.dataset(dataset)),
        "page, a case": bench.page(pages.case(dataset, "late-refund-0")),
        "page, the changelog": bench.page(f"{pages.dataset(dataset)}/changelog"),
        "page, all datasets": bench.page("/datasets"),
        "page, home": bench.page("/"),
    }.items():
        bench.time(f"{count:,} cases: {row}", work)


def time_fixture(bench):
    content = os.urandom(FIXTURE_MB * 1_000_000)
    registry = f"fixtures: [{{key: big.bin, sha256: '{hashlib.sha256(content).hexdigest()}'}}]"
    write("evalkit.yaml", "fixtures: files")
    write("files/big.bin", content)
    write("board/fixtures.yaml", registry)
    write("board/a.yaml", "{id: a, input: Q, fixtures: [big.bin]}")
    for row in ("first sync", "sync, already held"):
        bench.once(f"a fixture of {FIXTURE_MB} MB: {row}", bench.command("sync", "board"))


def main():
    with Bench(__doc__) as bench:
        for words in ("create dev", "create prod", "promote-to dev prod"):
            bench.command("workspaces", *words.split())()
        bench.api.post("/api/workspaces/dev/members", {"username": "admin", "roles": ["reviewer"]})
        for count in (10, bench.scaled(10_000)):
            time_cases(bench, count)
        if bench.wants("a fixture"):
            time_fixture(bench)


if __name__ == "__main__":
    main()
