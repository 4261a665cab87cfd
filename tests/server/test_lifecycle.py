"""Starting, stopping, crashing and overload. What was acknowledged is never lost."""

import os
import signal
import socket
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import grpc
import httpx
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from sqlalchemy import update

from evalkit.collector.ingest import admission
from evalkit.collector.ingest.packers import Packers
from evalkit.collector.ingest.packing import Job, pack_export
from evalkit.domain.errors import Invalid, Unavailable
from evalkit.storage.tables.sessions import chunks
from tests.support.server import EVALKIT, Server, clean_environment, eventually
from tests.support.spans import Traced, export_of, grpc_export, order_lookup
from tests.support.stored import database_of


@pytest.fixture
def own(new_database, tmp_path):
    """A server of the test's own, and an agent on it."""
    with Server(tmp_path, new_database()) as server, server.login() as api:
        traced = Traced(api, api.post("/api/agents", {"name": "shop"})["ref"])
        with closing(traced.http):
            yield server, traced


def export_until_refused(server, traced, acknowledged, sender):
    for number in range(100_000):
        body = export_of(order_lookup(name := f"{sender}-{number}").spans)
        try:
            if sender % 2:
                grpc_export(server, body, traced.headers)
            else:
                traced.post(body).raise_for_status()
        except grpc.RpcError as error:
            return error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
        except httpx.TransportError:
            return True
        except httpx.HTTPStatusError as error:
            return error.response.status_code == 503
        acknowledged.append(name)
    return False


def test_acknowledged_spans_outlive_sigterm_and_sigkill(own):
    server, traced = own
    acknowledged = []
    for senders, end in [(range(4), server.stop), (range(4, 8), server.kill)]:
        before = len(acknowledged)
        with ThreadPoolExecutor(4) as pool:
            sending = [
                pool.submit(export_until_refused, server, traced, acknowledged, sender)
                for sender in senders
            ]
            eventually(lambda: len(acknowledged) > before + 40)  # noqa: B023
            assert end() in (0, None)
        assert all(retryable.result() for retryable in sending)
        server.start()
        runs = [run for offset in (0, 1000) for run in traced.runs(limit=1000, offset=offset)]
        assert set(acknowledged) <= {run["run_id"] for run in runs if run["spans"] == 4}
    assert "Traceback" not in server.log.read_text()


def test_overload_is_refused_as_retryable_and_passes(own):
    server, traced = own
    # Too large for the inbox, which would take it while the agent is locked.
    body = export_of(order_lookup("busy").spans, {"padding": "." * (1 << 20)})
    metadata = list(traced.headers.items())
    with grpc.insecure_channel(server.grpc_url.removeprefix("http://")) as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        refused = threading.Event()
        with database_of(server) as database, database.write("sessions of agent 1"):
            room = admission.WORKING + admission.WAITING
            calls = [export.future(body, metadata=metadata) for _ in range(room + 20)]
            for call in calls:
                call.add_done_callback(lambda _: refused.set())
            assert refused.wait(30)
            over_http = traced.post(body)
        failures = [error for call in calls if (error := call.exception())]
    assert (over_http.status_code, over_http.headers["retry-after"]) == (503, "1")
    assert 0 < len(failures) < len(calls)
    for failure in failures:
        hint = RetryInfo.FromString(dict(failure.trailing_metadata())["google.rpc.retryinfo-bin"])
        assert (failure.code(), hint.retry_delay.seconds) == (grpc.StatusCode.UNAVAILABLE, 1)
    traced.send(order_lookup("after").spans)
    assert traced.totals()["spans"] == 8


def test_a_storage_fault_is_retryable_and_a_fault_in_assembly_loses_nothing(own):
    server, traced = own

    def rename(old, new):
        with database_of(server) as database, database.write() as connection:
            connection.exec_driver_sql(f"ALTER TABLE {old} RENAME TO {new}")

    trace = order_lookup("patient")
    body = export_of(trace.spans[:3])
    rename("chunks", "elsewhere")
    assert traced.post(body).status_code == 503
    rename("elsewhere", "chunks")
    assert traced.post(body).status_code == 200

    with database_of(server) as database, database.write() as connection:
        connection.execute(update(chunks).values(digest=b"damaged"))
    traced.send(trace.spans[3:])
    assert traced.trajectory("patient")["steps"][-1]["message"] == "It has shipped."
    traced.api.patch(f"/api/agents/{traced.agent}", {"mapping": "openinference"})
    eventually(lambda: traced.totals()["spans"] == 4)


def test_the_server_stops_when_its_collector_dies_and_the_other_way_round(tmp_path):
    def collector_of(server):
        listing = ["ps", "-A", "-o", "pid=,ppid=,stat="]
        rows = map(str.split, subprocess.check_output(listing, text=True).splitlines())
        return next(int(pid) for pid, parent, _ in rows if int(parent) == server.process.pid)

    with Server(tmp_path) as server:
        os.kill(collector_of(server), signal.SIGKILL)
        assert server.process.wait(30) == 2
        assert "the collector's process ended" in server.log.read_text()
        server.start()
        server.process.kill()
        port = int(server.grpc_url.rpartition(":")[2])

        def port_is_closed():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) != 0

        eventually(port_is_closed)


def test_a_first_start_makes_up_secrets_that_only_its_owner_can_read(tmp_path):
    with Server(tmp_path, EVALKIT_ADMIN_PASSWORD="") as server:
        password = server.started["admin_password"]
        assert server.stop() == 0
        server.start()
        assert server.started["admin_password"] is None
        server.login(password=password).close()
        for path in [server.data_dir, *server.data_dir.glob("*.*")]:
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


@pytest.mark.parametrize("flag", ["--http-port", "--grpc-port"])
def test_a_port_in_use_stops_start_up_with_the_mend(tmp_path, flag):
    with ExitStack() as stack:
        port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        done = serve(tmp_path, flag, str(port))
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith(f"error: cannot listen on 127.0.0.1:{port}")
    assert done.stderr.endswith(f"choose another port with {flag}\n")


def test_a_bad_database_url_stops_start_up_without_showing_it(tmp_path):
    done = serve(tmp_path, EVALKIT_DATABASE_URL="mysql://user:hunter2@localhost/evalkit")
    assert (done.returncode, done.stderr) == (
        2,
        "error: EVALKIT_DATABASE_URL must look like postgresql://user:password@host/database "
        "or sqlite:///path/to/file\n",
    )


def serve(folder, *flags, **environment):
    command = [EVALKIT, "serve", "--data-dir", Path(folder) / "data"]
    command += ["--http-port", "0", "--grpc-port", "0", *flags]
    env = clean_environment() | environment
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)


def test_large_exports_are_packed_elsewhere_alike_and_outlive_a_packer():
    job = Job(b'{"extends": "auto"}', logs=False, json=False)
    body = export_of([span for n in range(40) for span in order_lookup(f"run-{n}").spans])
    packers = Packers(processes=1)

    def stored(packed):
        return [(c.trace_id, c.packed_digest, c.spans, len(c.digest.spans)) for c in packed.chunks]

    assert stored(packers.pack(job, body)) == stored(pack_export(job, body))
    with pytest.raises(Invalid, match="not OTLP in protobuf"):
        packers.pack(job, body[:-1])

    [process] = packers._processes
    process.popen.kill()
    refused = 0
    for _ in range(6):
        try:
            assert len(packers.pack(job, body).chunks) == 40
        except Unavailable:
            refused += 1
    packers.stop()
    assert 0 < refused <= len(process.lines)
