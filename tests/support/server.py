"""A real `evalkit serve` process."""

import json
import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from evalkit.client.api import Api
from evalkit.client.login import Login

EVALKIT = str(Path(sys.executable).with_name("evalkit"))
ADMIN_PASSWORD = "correct horse battery staple"


def unique(prefix):
    """Tests share a server, so each names its own things."""
    return f"{prefix}-{secrets.token_hex(4)}"


def clean_environment():
    return {k: v for k, v in os.environ.items() if not k.startswith(("EVALKIT_", "OTEL_"))}


def eventually(probe, seconds=20):
    """The first truthy result of `probe`."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"still {result!r} after {seconds} s"
        time.sleep(0.02)
    return result


class Server:
    """Use it in a `with` block. After `stop` or `kill`, `start` reuses the same ports."""

    program = EVALKIT

    def __init__(self, folder, database_url=None, **environment):
        self.data_dir = Path(folder) / "data"
        self.log = Path(folder) / "server.log"
        self.database_url = database_url or f"sqlite:///{self.data_dir / 'evalkit.db'}"
        self.environment = {"EVALKIT_ADMIN_PASSWORD": ADMIN_PASSWORD, **environment}
        if database_url:
            self.environment["EVALKIT_DATABASE_URL"] = database_url
        self.url = self.grpc_url = "http://127.0.0.1:0"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.launch()
        self.wait_until_serving()

    def launch(self):
        command = [self.program, "serve", "--json", "--data-dir", self.data_dir]
        command += ["--http-port", self.url.rpartition(":")[2]]
        command += ["--grpc-port", self.grpc_url.rpartition(":")[2] or "0"]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command,
                env=clean_environment() | self.environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )

    def wait_until_serving(self):
        with self.process.stdout as stdout:
            lines = []
            while lines[-1:] != ["}\n"]:
                lines.append(stdout.readline())
                assert lines[-1], self.log.read_text()
        self.started = json.loads("".join(lines))
        assert "error" not in self.started, self.started
        self.url = self.started["url"] or self.url
        self.grpc_url = self.started["grpc_url"] or self.grpc_url

    def stop(self):
        """Send SIGTERM and return the exit code."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def login(self, username="admin", password=ADMIN_PASSWORD):
        with Api(Login(self.url)) as api:
            reply = api.post("/api/login", {"username": username, "password": password})
        return Api(Login(self.url, reply["token"]))
