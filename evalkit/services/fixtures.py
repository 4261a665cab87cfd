"""Fixtures' bytes, kept in blob storage under their hash."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO

from sqlalchemy import select

from evalkit.datasets.rules import SHA256
from evalkit.domain.defaults import MAX_FIXTURE_BYTES
from evalkit.domain.errors import Invalid, NotFound, TooLarge, Unavailable
from evalkit.rpc.v1 import fixtures_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Chunk
from evalkit.services import access, fixture_access
from evalkit.services.callers import SERVER, Caller
from evalkit.services.fixture_links import Links
from evalkit.storage.blobs import Blobs
from evalkit.storage.database import Database
from evalkit.storage.tables.datasets import fixtures


def blob_key(sha256: str) -> str:
    return f"fixtures/{sha256[:2]}/{sha256}"


class FixtureService:
    def __init__(self, database: Database, blobs: Blobs, spool_folder: str, links: Links) -> None:
        self._links = links
        self._database = database
        self._blobs = blobs
        self._spool_folder = spool_folder

    def find_missing_fixtures(
        self, request: pb.FindMissingFixturesRequest, caller: Caller
    ) -> pb.FindMissingFixturesResponse:
        wanted = set(map(_checked, request.sha256))
        with self._database.read() as connection:
            held = fixture_access.readable_sizes(connection, caller, wanted)
        return pb.FindMissingFixturesResponse(missing=sorted(wanted - held.keys()))

    def upload_fixture(
        self, requests: Iterator[pb.UploadFixtureRequest], caller: Caller
    ) -> pb.StoredFixture:
        first = next(requests)
        sha256 = _checked(first.sha256)
        chunks = (part.chunk for part in chain([first], requests))
        with spooled(chunks, sha256, self._spool_folder, MAX_FIXTURE_BYTES) as (file, size):
            if not self._is_stored(sha256):
                self._blobs.put(blob_key(sha256), file)
        with self._database.write() as connection:
            own = access.find_workspace(connection, caller, "")
            fixture_access.grant(self._database, connection, {sha256: size}, own.id)
        return pb.StoredFixture(sha256=sha256, size=size)

    def download_fixture(
        self, request: pb.DownloadFixtureRequest, caller: Caller
    ) -> Iterator[Chunk]:
        sha256 = _checked(request.sha256)
        return self._chunks(sha256, self._readable_size(sha256, caller))

    def sign_fixture_link(
        self, request: pb.SignFixtureLinkRequest, caller: Caller
    ) -> pb.FixtureLink:
        self._readable_size(sha256 := _checked(request.sha256), caller)
        return self._links.sign(sha256, request.name or sha256, request.seconds)

    def follow_fixture_link(self, request: pb.FollowFixtureLinkRequest) -> Iterator[Chunk]:
        sha256 = self._links.fixture_of(request.ticket)
        with self._database.read() as connection:
            size = fixture_access.readable_sizes(connection, SERVER, [sha256]).get(sha256, 0)
        return self._chunks(sha256, size)

    def _readable_size(self, sha256: str, caller: Caller) -> int:
        with self._database.read() as connection:
            size = fixture_access.readable_sizes(connection, caller, [sha256]).get(sha256)
        if size is None:
            raise NotFound(f"no case that you may read has the fixture {sha256}")
        return size

    def _chunks(self, sha256: str, size: int) -> Iterator[Chunk]:
        chunks = self._blobs.chunks(blob_key(sha256))
        yield Chunk(data=next(chunks, b""), size=size)
        yield from (Chunk(data=data) for data in chunks)

    def _is_stored(self, sha256: str) -> bool:
        """A blob with no row may be left from a crash, and so be incomplete."""
        with self._database.read() as connection:
            row = connection.execute(select(fixtures).filter_by(sha256=sha256).limit(1)).first()
        return row is not None and self._blobs.has(blob_key(sha256))


def _checked(sha256: str) -> str:
    if not SHA256.fullmatch(sha256.lower()):
        raise Invalid("a fixture is named by its sha256, which is 64 hex digits")
    return sha256.lower()


@contextmanager
def spooled(
    chunks: Iterator[Chunk], sha256: str, folder: str, limit: int
) -> Iterator[tuple[IO[bytes], int]]:
    """An upload and its size, checked first, so that nothing unverified stands under a hash."""
    try:
        with tempfile.TemporaryFile(dir=folder) as spool:
            size = _receive(chunks, sha256, spool, limit)
            spool.seek(0)
            yield spool, size
    except OSError as fault:
        raise Unavailable(f"the server cannot store the file: {fault.strerror}") from fault


def _receive(chunks: Iterator[Chunk], sha256: str, spool: IO[bytes], limit: int) -> int:
    digest, size = hashlib.sha256(), 0
    for chunk in chunks:
        data = chunk.data
        size += len(data)
        if max(size, chunk.size) > limit:
            raise TooLarge(f"the file is over the limit of {limit >> 30} GiB")
        digest.update(data)
        spool.write(data)
    if digest.hexdigest() != sha256:
        raise Invalid(f"the bytes sent have the sha256 {digest.hexdigest()}, not {sha256}")
    return size
