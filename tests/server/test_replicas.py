"""The parts run apart, on real PostgreSQL and S3, and are killed."""

import hashlib
import itertools
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from obstore.store import S3Store
from sqlalchemy import func, select

from evalkit.collector.payloads import sweep
from evalkit.domain.errors import Unavailable
from evalkit.domain.times import DAY
from evalkit.storage.database import Database
from evalkit.storage.tables.sessions import chunks
from tests.support import postgresql
from tests.support.cli import Cli
from tests.support.harness import FakeHarness, HarnessBench, case
from tests.support.server import Server, eventually
from tests.support.spans import Traced, export_of, grpc_export, order_lookup
from tests.support.stored import database_of


class Fleet:
    """Two of each part. Those with state start together, on an empty database."""

    def __init__(self, stack, folder, cluster, bucket):
        self.cluster, self._stack, self._folder = cluster, stack, folder
        self.all = []
        self._shared = {"EVALKIT_SECRET_KEY": secrets.token_hex(16), "EVALKIT_MONITORING_PORT": "0"}
        self._shared["EVALKIT_PUBLIC_URL"] = "https://evalkit.internal"
        stores = bucket | {"EVALKIT_DATABASE_URL": cluster.new_database()}
        stores |= {"EVALKIT_INTERNAL_SERVICES_PORT": "0", "EVALKIT_INTERNAL_COLLECTOR_PORT": "0"}
        stores["EVALKIT_INGEST_MOVE_SPANS_AFTER_SECONDS"] = "0.5"
        stateful = self.start(["services"] * 2 + ["collector"] * 2, **stores)
        self.services, self.collectors = stateful[:2], stateful[2:]
        self.hosts = {
            f"EVALKIT_INTERNAL_{key}": ",".join(each.started["internal"][part] for each in some)
            for key, part, some in [
                ("SERVICES", "services", self.services),
                ("COLLECTORS", "collector", self.collectors),
            ]
        }
        self.gateways = self.start(["gateway"], **self.hosts)

    def start(self, parts, **settings):
        started = []
        for part in parts:
            (folder := self._folder / f"{part}-{len(self.all)}").mkdir()
            server = Server(folder, EVALKIT_ONLY=part, **(self._shared | settings))
            server.launch()
            self._stack.callback(server.kill)
            self.all.append(server)
            started.append(server)
        for server in started:
            server.wait_until_serving()
        return started


@pytest.fixture
def fleet(cluster, s3, tmp_path):
    """It has a cluster of its own, to stop."""
    with ExitStack() as stack:
        own = stack.enter_context(postgresql.running_cluster())
        yield Fleet(stack, tmp_path, own, s3.new_bucket())


def patiently(call):
    """What it returns, once the server is there."""

    def attempt():
        with suppress(Unavailable):
            return [call()]

    return eventually(attempt, seconds=60)[0]


class Load:
    """Exporters that retry as real ones do. Each span of a turn goes by another way."""

    def __init__(self, fleet, traced):
        self.turns, self.refusals, self.stopping = [], 0, threading.Event()
        self._fleet, self._traced = fleet, traced

    def run(self, session):
        ways = itertools.cycle([*self._fleet.collectors, "http"])
        while not self.stopping.wait(0.02):
            for span in order_lookup(session).spans:
                eventually(lambda: self._send(next(ways), export_of([span])), 60)  # noqa: B023
            self.turns.append(session)

    def grows(self):
        before = len(self.turns)
        eventually(lambda: len(self.turns) >= before + 6, 60)

    def _send(self, way, body):
        try:
            if way == "http":
                self._traced.post(body).raise_for_status()
            else:
                grpc_export(way, body, self._traced.headers)
            return True
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.UNAVAILABLE, error
        except httpx.HTTPStatusError as error:
            assert error.response.status_code == 503, error.response.content
        self.refusals += 1
        return False


def readiness(fleet, gateway):
    collector = fleet.collectors[1]
    with grpc.insecure_channel(collector.grpc_url.removeprefix("http://")) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    urls = [f"{gateway.url}/api/health", f"{collector.started['monitoring_url']}/ready"]
    return {health.status == health.SERVING, *(httpx.get(url).is_success for url in urls)}


@pytest.mark.timeout(240)
def test_kills_and_a_database_restart_lose_no_span_and_repeat_no_run(fleet, monkeypatch):
    with ExitStack() as stack:
        harness = stack.enter_context(FakeHarness())
        harness.capabilities["accepts"]["idempotency_key"] = True
        first = fleet.gateways[0]
        api = stack.enter_context(first.login())
        monkeypatch.setenv("EVALKIT_SERVER_URL", first.url)
        monkeypatch.setenv("EVALKIT_TOKEN", api.login.token)
        api.post("/api/workspaces", {"name": "dev"})
        bench = HarnessBench(api, cli := Cli(), harness.url, "dev")
        bench.write(*[case(f"case-{n:02}", held=n >= 4) for n in range(24)])
        experiment = cli.json("run", bench.dataset, "--agent", bench.agent, "--no-wait")
        # The first gateway is in the middle of the experiment when the second joins.
        eventually(lambda: len(harness.started()) > 4)
        [second] = fleet.start(["gateway"], **fleet.hosts)
        bench.api = api = stack.enter_context(second.login())
        traced = Traced(api, api.post("/api/agents", {"name": "shop"})["ref"])
        stack.enter_context(closing(traced.http))

        load, pool = Load(fleet, traced), stack.enter_context(ThreadPoolExecutor(3))
        stack.callback(load.stopping.set)
        senders = [pool.submit(load.run, name) for name in ("long", "long", "other")]
        load.grows()
        assert load.refusals == 0
        for server in (first, fleet.collectors[0], fleet.services[0]):
            server.kill()
        load.grows()
        fleet.cluster.stop()
        assert readiness(fleet, second) == {False}
        fleet.cluster.start()
        harness.release.set()
        load.grows()
        eventually(lambda: readiness(fleet, second) == {True})
        load.stopping.set()
        for sender in senders:
            sender.result()

        turns = len(load.turns)
        eventually(lambda: patiently(traced.totals)["spans"] == 4 * turns)
        totals = traced.totals()
        assert (totals["runs"], totals["prompt_tokens"]) == (2, 250 * turns)
        steps = traced.trajectory("long")["steps"]
        assert sum(len(step.get("tool_calls", ())) for step in steps) == load.turns.count("long")

        id = experiment["experiment_id"]
        eventually(
            lambda: patiently(lambda: api.get(f"/api/experiments/{id}"))["status"] == "completed",
            90,
        )
        assert bench.outcomes(id) == {f"case-{n:02}": "passed" for n in range(24)}
        assert harness.started() == {f"case-{n:02}": 1 for n in range(24)}

        [stranger] = fleet.start(["gateway"], EVALKIT_SECRET_KEY="another long key", **fleet.hosts)
        assert httpx.get(f"{stranger.url}/api/health").status_code == 503
        assert [each.stop() for each in (second, fleet.collectors[1], fleet.services[1])] == [0] * 3
    for server in fleet.all:
        assert "Traceback" not in (log := server.log.read_text()), log


@pytest.mark.timeout(240)
def test_spans_move_to_s3_and_read_the_same(cluster, s3, tmp_path, monkeypatch):
    bucket = s3.new_bucket()
    for name, value in bucket.items():
        monkeypatch.setenv(name, value)
    objects = S3Store.from_url(bucket["EVALKIT_BLOB_URL"])
    settings = bucket | {"EVALKIT_INGEST_MOVE_SPANS_AFTER_SECONDS": "0.2"}
    with (
        Server(tmp_path, cluster.new_database(), **settings) as server,
        server.login() as api,
        closing((traced := Traced(api, api.post("/api/agents", {"name": "shop"})["ref"])).http),
        database_of(server) as database,
    ):

        def all_moved():
            with database.read() as connection:
                return not connection.scalar(select(func.count(chunks.c.spans)))

        whole, late = order_lookup("whole"), order_lookup("late")
        with database.write("packs"):
            traced.send(whole.spans + late.spans[1:])
            before = traced.trajectory("whole")
        eventually(all_moved)
        assert traced.trajectory("whole") == before
        # A resend that overlaps, and a new mapping, each read the moved spans again.
        traced.send(late.spans[:2])
        api.patch(f"/api/agents/{traced.agent}", {"mapping": "openinference"})
        eventually(all_moved)
        assert traced.trajectory("late")["steps"][-1]["message"] == "It has shipped."
        assert traced.totals()["spans"] == 8

        fixture = secrets.token_bytes(1000)
        route = f"/api/fixtures/sha256/{hashlib.sha256(fixture).hexdigest()}"
        api.request("PUT", route, content=fixture)
        assert api.request("GET", route).content == fixture
        assert server.stop() == 0

        monkeypatch.setenv("EVALKIT_DATABASE_URL", server.database_url)
        Cli().text("admin", "backup", "all.backup", "--data-dir", server.data_dir)
        for name in ("EVALKIT_DATABASE_URL", "EVALKIT_BLOB_URL"):
            monkeypatch.delenv(name)
        restored = Server(tmp_path / "restored")
        Cli().text("admin", "restore", "all.backup", "--data-dir", restored.data_dir)
        with restored, restored.login() as there:
            trajectory = there.get(f"/api/agents/{traced.agent}/runs/whole/trajectory")
        assert trajectory["steps"] == before["steps"]

        def packs():
            return [objects.get(o["path"]).bytes() for o in objects.list("spans").collect()]

        assert packs() and not any(b"\x28\xb5\x2f\xfd" in bytes(pack) for pack in packs())
        with closing(Database.open(server.database_url, bucket["EVALKIT_BLOB_URL"])) as own:
            for days in (0, 2):
                sweep(own, time.time_ns() + days * DAY)
            server.start()
            assert traced.trajectory("whole")["steps"] == before["steps"]
            for run_id in ("whole", "late"):
                api.delete(f"/api/agents/{traced.agent}/runs/{run_id}")
            sweep(own, time.time_ns())
            assert packs()
            sweep(own, time.time_ns() + 2 * DAY)
        assert not packs()

        server.stop()
        server.environment["EVALKIT_BLOB_URL"] = "s3://bucket/evalkit"
        server.environment["AWS_SECRET_ACCESS_KEY"] = "the wrong secret"
        with pytest.raises(AssertionError, match=r"cannot use blob storage: .*403"):
            server.start()
