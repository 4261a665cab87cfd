"""Looks at what a server has really stored."""

from contextlib import contextmanager

import zstandard
from sqlalchemy import select

from evalkit.collector.otlp.records import read_spans
from evalkit.storage.database import Database
from evalkit.storage.tables.sessions import chunks


@contextmanager
def database_of(server):
    database = Database.open(server.database_url)
    try:
        yield database
    finally:
        database.close()


def stored_exports(server, trace_id):
    """The OTLP bytes of each of a trace's chunks of spans."""
    with database_of(server) as database, database.read() as connection:
        bodies = connection.scalars(select(chunks.c.spans).where(chunks.c.trace_id == trace_id))
        return [zstandard.decompress(body) for body in bodies if body]


def stored_spans(server, trace_id):
    """With any duplicates."""
    return [span.otlp for span in read_spans(b"".join(stored_exports(server, trace_id)))]
