"""A real full disk: a small file system, in a mount namespace of the test's own."""

import errno
import hashlib
import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import grpc
import pytest

from evalkit.domain.errors import Unavailable
from tests.support.server import EVALKIT, Server, eventually
from tests.support.spans import Traced, export_of, grpc_export, order_lookup


@pytest.fixture
def small_disk(tmp_path):
    """A server whose data folder holds 16 MiB, and that folder as the test can reach it."""
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("a small disk needs unshare and nsenter, from util-linux")
    server = Server(tmp_path)
    server.data_dir.mkdir()
    script = "mount -t tmpfs -o size=16m tmpfs data && echo mounted && exec cat"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this machine allows no mount namespace, which a small disk needs")
        server.program = tmp_path / "evalkit"
        enter = f"nsenter --target {holder.pid} --user --mount --preserve-credentials"
        server.program.write_text(f'#!/bin/sh\nexec {enter} "{EVALKIT}" "$@"\n')
        server.program.chmod(0o700)
        with server:
            yield server, Path(f"/proc/{holder.pid}/root{server.data_dir}")


def test_a_full_disk_gives_retryable_refusals_and_loses_nothing(small_disk):
    server, disk = small_disk
    with server.login() as api, closing((traced := Traced(api, _agent(api))).http):
        with pytest.raises(OSError) as full:
            (disk / "filler").write_bytes(bytes(16 << 20))
        assert full.value.errno == errno.ENOSPC
        os.truncate(disk / "filler", (disk / "filler").stat().st_size - (1 << 20))

        acknowledged, refused = set(), {}
        while len(refused) < 5:
            name = f"run-{len(acknowledged) + len(refused)}"
            body = export_of(order_lookup(name, more={"noise": os.urandom(20_000).hex()}).spans)
            if (reply := traced.post(body)).is_success:
                acknowledged.add(name)
            else:
                assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
                refused[name] = body
        with pytest.raises(grpc.RpcError) as over_grpc:
            grpc_export(server, body, traced.headers)
        assert over_grpc.value.code() == grpc.StatusCode.UNAVAILABLE
        fixture = os.urandom(2 << 20)
        route = f"/api/fixtures/sha256/{hashlib.sha256(fixture).hexdigest()}"
        with pytest.raises(Unavailable):
            api.request("PUT", route, content=fixture)
        # The last few may be in the inbox, with no room to assemble them.
        assert set() < {run["run_id"] for run in traced.runs()} <= acknowledged

        (disk / "filler").unlink()
        eventually(lambda: {run["run_id"] for run in traced.runs()} == acknowledged)
        for body in refused.values():
            eventually(lambda: traced.post(body).is_success)  # noqa: B023
        api.request("PUT", route, content=fixture)
        server.kill()
        server.start()
        assert traced.totals()["spans"] == 4 * (len(acknowledged) + len(refused))
        for name in (*acknowledged, *refused):
            assert traced.trajectory(name)["steps"][-1]["message"] == "It has shipped."
        assert api.request("GET", route).content == fixture
    assert "database or disk is full" in (log := server.log.read_text())
    assert "Traceback" not in log


def _agent(api):
    return api.post("/api/agents", {"name": "shop"})["ref"]
