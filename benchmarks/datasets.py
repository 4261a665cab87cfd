"""Lint, sync, listing, approval and fixtures, each timed as a whole `evalkit` command.

python -m benchmarks.datasets [--cases 10000 100000] [--postgresql]
"""

import argparse
import hashlib
import os
import resource
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support import postgresql
from tests.support.datasets import write
from tests.support.server import EVALKIT, Server, clean_environment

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


class Commands:
    def __init__(self, server, folder):
        self.folder = folder
        self.api = server.login()
        login = {"EVALKIT_SERVER_URL": server.url, "EVALKIT_TOKEN": self.api.login.token}
        self.environment = clean_environment() | login | {"HOME": str(folder)}

    def run(self, *arguments):
        command = [EVALKIT, *arguments]
        subprocess.run(
            command, env=self.environment, cwd=self.folder, check=True, capture_output=True
        )

    def time(self, label, *arguments):
        start, cpu = time.perf_counter(), _children_cpu()
        self.run(*arguments)
        seconds, cpu = time.perf_counter() - start, _children_cpu() - cpu
        print(f"  {label:<24}{seconds:7.2f} s   (the command's own CPU: {cpu:.2f} s)", flush=True)


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_cases(commands, count):
    name = f"support{count}"
    for first in range(0, count, CASES_A_FILE):
        numbers = range(first, min(first + CASES_A_FILE, count))
        file = commands.folder / name / f"topic{first // CASES_A_FILE % 10}" / f"{first}.yaml"
        write(file, "".join(CASE.format(n=n) for n in numbers))
    commands.run("datasets", "create", f"{name}@prod")
    print(f"{count:,} cases")
    commands.time("lint --offline", "lint", name, "--offline")
    commands.time("lint", "lint", name, "--workspace", "dev")
    commands.time("first sync", "sync", name, "--workspace", "dev")
    commands.time("sync, unchanged", "sync", name, "--workspace", "dev")
    commands.time("datasets list", "datasets", "list", f"{name}@dev")
    commands.time("approve and promote all", "review", "approve", f"{name}@dev", "--all")
    commands.time("review show", "review", "show", f"{name}@dev", "late-refund-0")
    commands.time("export to CSV", "datasets", "export", f"{name}@dev", f"{name}.csv")
    commands.time("import from CSV", "datasets", "import", f"{name}.csv", f"{name}-copy")


def time_fixture(commands):
    content = os.urandom(FIXTURE_MB * 1_000_000)
    registry = f"fixtures: [{{key: big.bin, sha256: '{hashlib.sha256(content).hexdigest()}'}}]"
    write(commands.folder / "evalkit.yaml", "fixtures: files")
    write(commands.folder / "files/big.bin", content)
    write(commands.folder / "board/fixtures.yaml", registry)
    write(commands.folder / "board/a.yaml", "{id: a, input: Q, fixtures: [big.bin]}")
    print(f"A fixture of {FIXTURE_MB} MB")
    commands.time("first sync", "sync", "board")
    commands.time("sync, already held", "sync", "board")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, nargs="+", default=[10, 10_000, 100_000])
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = options.postgresql and stack.enter_context(postgresql.running_cluster())
        server = stack.enter_context(Server(folder, cluster.new_database() if cluster else None))
        commands = Commands(server, folder)
        for workspace in ("dev", "prod"):
            commands.run("workspaces", "create", workspace)
        commands.run("workspaces", "promote-to", "dev", "prod")
        commands.run("workspaces", "members", "add", "dev", "admin", "--role", "reviewer")
        for count in options.cases:
            time_cases(commands, count)
        time_fixture(commands)


if __name__ == "__main__":
    main()
