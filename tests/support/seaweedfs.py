"""A throwaway S3 server."""

import json
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.postgresql import free_port
from tests.support.server import eventually, unique

_PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


def program():
    """`.ci/run` installs it in the checkout."""
    return shutil.which("weed") or shutil.which(Path(__file__).parents[2] / ".venv/s3/bin/weed")


class S3:
    def __init__(self, folder):
        self.ports = {name: free_port() for name in _PORTS}
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.ports['s3.port']}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "evalkit",
            "AWS_SECRET_ACCESS_KEY": (secret := secrets.token_hex(16)),
        }
        user = {"name": "evalkit", "credentials": [{"accessKey": "evalkit", "secretKey": secret}]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user | {"actions": ["Admin"]}]}))
        command = [program(), "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=.", "-s3"]
        command += ["-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
        command += ["-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.minFreeSpace=0"]
        command += ["-master.raftHashicorp", "-master.electionTimeout=1s"]
        command += [f"-{part}.localSocket={folder}/{part}.sock" for part in ("filer", "s3")]
        command += [f"-{name}={port}" for name, port in self.ports.items()]
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

    def new_bucket(self):
        """The settings of a server that keeps its blobs in an empty bucket."""
        name = unique("bucket")

        def created():
            with suppress(httpx.TransportError):
                httpx.get(self.environment["AWS_ENDPOINT_URL"], verify=False)
                filer = f"http://127.0.0.1:{self.ports['filer.port']}"
                return httpx.post(f"{filer}/buckets/{name}/", verify=False).is_success

        eventually(created, seconds=60)
        return self.environment | {"EVALKIT_BLOB_URL": f"s3://{name}/evalkit"}


@contextmanager
def running_s3():
    with tempfile.TemporaryDirectory(prefix="evalkit-s3-") as folder:
        s3 = S3(Path(folder))
        try:
            yield s3
        finally:
            s3.process.kill()
            s3.process.wait()
            for port in s3.ports.values():
                for left_behind in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                    left_behind.unlink()
