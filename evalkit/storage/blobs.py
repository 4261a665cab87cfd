"""Files that are too large for SQL: in a folder, or in S3."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from evalkit.domain.errors import Invalid, NotFound, Unavailable

log = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 20

# obstore would keep a caller waiting for three minutes.
_RETRIES: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=10)}


class Blobs:
    """A fault that may pass, such as a full disk, is raised as `Unavailable`."""

    def __init__(self, url: str) -> None:
        self._store: LocalStore | S3Store
        try:
            if url.startswith("s3://"):
                self._store = S3Store.from_url(url, retry_config=_RETRIES)
            elif url.startswith("file:///"):
                self._store = LocalStore.from_url(url, mkdir=True)
            else:
                raise Invalid("EVALKIT_BLOB_URL must look like s3://bucket/prefix or file:///path")
        except (BaseError, OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise Invalid(f"cannot use EVALKIT_BLOB_URL: {cause}") from error

    def put(self, key: str, content: bytes | IO[bytes]) -> None:
        """Durable on return. A reader sees all of the content or none."""
        with _faults(key):
            self._store.put(key, content, max_concurrency=2)
            if isinstance(self._store, LocalStore) and self._store.prefix:
                # obstore leaves a local file, and the folders that it made, in the page cache.
                for path in (Path(key), *Path(key).parents):
                    flush(self._store.prefix / path)

    def has(self, key: str) -> bool:
        try:
            with _faults(key):
                self._store.head(key)
        except NotFound:
            return False
        return True

    def under(self, folder: str) -> Iterator[str]:
        with _faults(folder):
            for listed in self._store.list(folder or None):
                yield from (each["path"] for each in listed)

    def delete(self, key: str) -> None:
        """It need not exist."""
        with suppress(NotFound), _faults(key):
            self._store.delete(key)

    def parts(self, key: str, ranges: list[tuple[int, int]]) -> list[bytes]:
        """Ranges that lie close together cost one request."""
        starts, ends = zip(*ranges, strict=True)
        with _faults(key):
            return list(map(bytes, self._store.get_ranges(key, starts=starts, ends=ends)))

    def chunks(self, key: str) -> Iterator[bytes]:
        with _faults(key):
            for chunk in self._store.get(key).stream(min_chunk_size=CHUNK_BYTES):
                yield bytes(chunk)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _faults(key: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise NotFound(
            f"blob storage has lost {key}; check EVALKIT_BLOB_URL, or upload the file again"
        ) from None
    except (BaseError, OSError) as fault:
        log.warning("blob storage is unavailable: %s", str(fault).partition("\n")[0])
        raise Unavailable("blob storage is unavailable; try again shortly") from fault
