"""Looks at what a server has really stored."""

import re
import zlib
from contextlib import contextmanager, suppress

import zstandard
from sqlalchemy import inspect, select

from evalkit.collector.otlp.records import read_spans
from evalkit.storage.database import Database
from evalkit.storage.tables.sessions import chunks, inbox
from tests.support.server import eventually


@contextmanager
def database_of(server):
    database = Database.open(server.database_url)
    try:
        yield database
    finally:
        database.close()


@contextmanager
def _at_rest(server):
    """A snapshot, once the inbox has been emptied, as the API waits for too."""
    with database_of(server) as database:
        with database.read() as connection:
            eventually(lambda: not connection.execute(select(inbox.c.key)).first())
        with database.snapshot() as connection:
            yield connection


def stored_exports(server, trace_id):
    """The OTLP bytes of each of a trace's chunks of spans."""
    with _at_rest(server) as connection:
        bodies = connection.scalars(select(chunks.c.spans).where(chunks.c.trace_id == trace_id))
        return [zstandard.decompress(body) for body in bodies if body]


def stored_spans(server, trace_id):
    """With any duplicates."""
    return [span.otlp for span in read_spans(b"".join(stored_exports(server, trace_id)))]


def places_of(server, marker):
    """Each `table.column` and blob that holds the text, in any case, compressed or not."""
    wanted, found = marker.lower().encode(), set()
    with _at_rest(server) as connection:
        for name in inspect(connection).get_table_names():
            for row in connection.exec_driver_sql(f'SELECT * FROM "{name}"').mappings():
                found |= {f"{name}.{column}" for column in row if wanted in _plain(row[column])}
    blobs = [path for path in (server.data_dir / "blobs").rglob("*") if path.is_file()]
    return found | {f"blob {path.name}" for path in blobs if wanted in _plain(path.read_bytes())}


def _plain(value):
    """The value, followed by whatever zstd or gzip frames it holds anywhere."""
    raw = value if isinstance(value, bytes) else str(value).encode()
    parts = [raw.lower()]
    readers = {
        zstandard.FRAME_HEADER: zstandard.ZstdDecompressor().decompressobj,
        b"\x1f\x8b\x08": lambda: zlib.decompressobj(31),
    }
    for magic, reader in readers.items():
        for frame in re.finditer(re.escape(magic), raw):
            with suppress(zstandard.ZstdError, zlib.error):
                parts.append(_plain(reader().decompress(raw[frame.start() :])))
    return b"\n".join(parts)
