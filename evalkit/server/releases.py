"""Hands out wheels. Each stays in blob storage, so that projects' pins outlive an upgrade."""

import re
import threading
from collections.abc import Iterator

from sqlalchemy import select

from evalkit.domain.errors import NotFound
from evalkit.rpc.v1 import releases_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Chunk, Empty
from evalkit.runs.build import scoring_build
from evalkit.server.wheel import Wheel
from evalkit.storage.blobs import Blobs
from evalkit.storage.database import Database

_KEY = re.compile(r"wheels/[0-9a-f]{16}/evalkit_py-[\w.+!]{1,80}-py3-none-any\.whl", re.ASCII)


class ReleaseService:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs
        self._unstored: Wheel | None = (wheel := Wheel())
        self._name = f"{wheel.build}/{wheel.file_name}"
        self._release = {"version": wheel.version, "scoring_build": scoring_build()}
        self._lock = threading.Lock()

    def check_ready(self, request: Empty) -> Empty:
        with self._database.read() as connection:
            connection.execute(select(1))
        return Empty()

    def get_release(self, request: Empty) -> pb.Release:
        self._store()
        return pb.Release(**self._release, wheel_path=f"/api/cli/{self._name}")

    def download_wheel(self, request: pb.DownloadWheelRequest) -> Iterator[Chunk]:
        self._store()
        key = f"wheels/{request.build}/{request.file_name}"
        if not (_KEY.fullmatch(key) and self._blobs.has(key)):
            raise NotFound("this server has no such wheel; /api/cli gives the current one")
        content = b"".join(self._blobs.chunks(key))
        yield Chunk(data=content, size=len(content))

    def _store(self) -> None:
        with self._lock:
            if self._unstored and not self._blobs.has(key := f"wheels/{self._name}"):
                self._blobs.put(key, self._unstored.pack())
            self._unstored = None
