"""What the benchmarks share: their options, a server with a client of each kind, and timing."""

import argparse
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir, contextmanager
from functools import cached_property, partial
from pathlib import Path

import httpx
import psycopg

from evalkit.gateway.web.protection import COOKIE
from tests.support.postgresql import Cluster
from tests.support.server import EVALKIT, Server, unique
from tests.support.spans import Traced

_SECONDS_A_ROW = 0.3
_MOST_ROUNDS = 201


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def read_options(description, **more):
    """Each of `more` is a further option, with its default."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--postgresql", action="store_true", help="in a cluster of its own")
    parser.add_argument("--scale", type=float, default=1, help="times the usual sizes")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", metavar="REGEX", help="time only these rows")
    parser.add_argument("--store", type=Path, help="a folder to keep the data in, and to reuse")
    for name, default in more.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args()


@contextmanager
def _cluster_in(folder):
    """The URL of a database that lasts as long as the folder."""
    cluster = Cluster(folder)
    if folder.exists():
        cluster.password = (folder / "password").read_text()
    else:
        folder.mkdir()
        cluster.create()
    cluster.start()
    url = f"postgresql://evalkit:{cluster.password}@127.0.0.1:{cluster.port}/postgres"
    try:
        yield url
    finally:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CHECKPOINT")
        cluster.stop()


class Bench(ExitStack):
    """A server and an empty working folder. The SDK and the CLI are logged in as `api` is."""

    def __init__(self, description, **more):
        super().__init__()
        self.options = read_options(description, **more)
        self.random = random.Random(self.options.seed)

    def __enter__(self):
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            scratch.chmod(0o711)  # Under root, PostgreSQL runs as another user.
            kind = "postgresql" if self.options.postgresql else "sqlite"
            (store := (self.options.store or scratch).resolve() / kind).mkdir(0o755, True, True)
            url = self.options.postgresql and stack.enter_context(_cluster_in(store / "cluster"))
            self.server = stack.enter_context(Server(store, url))
            self.api = stack.enter_context(self.server.login())
            os.environ.update(EVALKIT_SERVER_URL=self.api.url, EVALKIT_TOKEN=self.api.login.token)
            (scratch / "project").mkdir()
            stack.enter_context(chdir(scratch / "project"))
            self.push(stack.pop_all())
        return self

    def scaled(self, usual):
        return max(round(usual * self.options.scale), 1)

    def agent(self, kind=Traced):
        return kind(self.api, self.api.post("/api/agents", {"name": unique("agent")})["ref"])

    def wants(self, name):
        return re.search(self.options.only, name, re.IGNORECASE)

    def time(self, name, work, count=0, rounds=_MOST_ROUNDS):
        """Print the median of the rounds that fit in a moment, and the first round.

        With a `count` of things that each round handles, print their rate too.
        """
        if not self.wants(name):
            return
        first, taken = timed(work), []
        while len(taken) < rounds - 1 and sum(taken) < _SECONDS_A_ROW and first < 2:
            taken.append(timed(work))
        median = statistics.median(taken or [first])
        rate = f"{count / median:>10,.0f} a second" if count else ""
        print(
            f"{name:<58}{median * 1e3:>9,.1f} ms, at first {first * 1e3:>9,.1f}{rate}", flush=True
        )

    def once(self, name, work, count=0):
        """For work that later rows depend on, which is done even if `--only` leaves it out."""
        if self.wants(name):
            self.time(name, work, count, rounds=1)
        else:
            work()

    def share_of_a_core(self, seconds):
        """That the server's processes use meanwhile. Only Linux reports it."""

        def used():
            ids = _run("pgrep", "-g", str(self.server.process.pid)).decode().split()
            files = [file for id in ids for file in Path("/proc", id).glob("task/*/schedstat")]
            return sum(int(file.read_text().split()[0]) for file in files) / 1e9

        before = used()
        time.sleep(seconds)
        return (used() - before) / seconds

    def get(self, route, **query):
        return partial(self.api.get, route, **query)

    def command(self, *arguments):
        """A whole command, Python's start included."""
        return partial(_run, EVALKIT, *map(str, arguments))

    def script(self, text):
        return partial(_run, sys.executable, "-c", text)

    def page(self, url):
        return lambda: self._browser.get(url).raise_for_status()

    def tool(self, name, **arguments):
        return lambda: self._mcp.call(name, **arguments)

    @cached_property
    def _browser(self):
        cookies = {COOKIE: self.api.login.token}
        return self.enter_context(httpx.Client(base_url=self.api.url, cookies=cookies, timeout=300))

    @cached_property
    def _mcp(self):
        from tests.support.mcp import connected

        return self.enter_context(connected(self.server, self.api.login.token))


def _run(*command):
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout
