"""Small exports that are durable and acknowledged, and for a moment not yet in their sessions."""

import itertools
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, select

from evalkit.domain.times import SECOND
from evalkit.services import access
from evalkit.services.callers import Caller
from evalkit.storage.database import Database, Record, run_prepared
from evalkit.storage.tables.sessions import inbox

ABANDONED_AFTER = 2 * SECOND
"""An entry this old was left by a collector that stopped, or that could not commit."""
_POLL_SECONDS = 0.002
_serials = itertools.count(secrets.randbits(63))

_OF_AGENT = inbox.c.agent_id == bindparam("agent")
_ENDS = select(
    select(inbox.c.key).where(_OF_AGENT).order_by(inbox.c.key).limit(1).scalar_subquery(),
    select(inbox.c.key).where(_OF_AGENT).order_by(inbox.c.key.desc()).limit(1).scalar_subquery(),
)
_ABANDONED = select(inbox.c.agent_id, inbox.c.key).where(
    ~inbox.c.key.between(bindparam("since"), bindparam("until"))
)


class Entry(NamedTuple):
    agent_id: int
    key: bytes
    spans: bytes
    """An OTLP export under zstd, already masked and redacted."""


def new_key() -> bytes:
    """Keys sort by time, and no two collectors make the same one."""
    return time.time_ns().to_bytes(8) + next(_serials).to_bytes(8)


def put(database: Database, entries: list[Entry]) -> None:
    database.append(inbox, entries)


def remove(
    database: Database, connection: Connection, agent_id: int, keys: Sequence[bytes]
) -> None:
    if keys:
        run_prepared(connection, _removal(database), agent=agent_id, keys=list(keys))


@cache
def _removal(database: Database) -> Any:
    return delete(inbox).where(_OF_AGENT, database.among(inbox.c.key, "keys"))


def abandoned(connection: Connection, after: int) -> list[tuple[int, bytes]]:
    """The agent and key of each entry that is so old, or is from before the clock was put back."""
    now = time.time_ns()
    since, until = (now - after).to_bytes(8), (now + ABANDONED_AFTER).to_bytes(8)
    return sorted(run_prepared(connection, _ABANDONED, since=since, until=until))


def spans_of(connection: Connection, agent_id: int, key: bytes) -> bytes | None:
    query = select(inbox.c.spans).filter_by(agent_id=agent_id, key=key)
    spans: bytes | None = connection.scalar(query)
    return spans


def is_stuck(connection: Connection, agent_id: int) -> bool:
    oldest, _ = _ends(connection, agent_id)
    return bool(oldest) and _is_old(oldest)


def wait(database: Database, agent_id: int) -> bool:
    """Until all that the agent has had acknowledged is assembled; False if no collector does it."""
    deadline, newest = time.monotonic() + ABANDONED_AFTER / SECOND, b""
    while True:
        with database.read() as connection:
            oldest, last = _ends(connection, agent_id)
        newest = newest or last
        if not oldest or oldest > newest:
            return True
        if _is_old(oldest) or time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)


@contextmanager
def snapshot(database: Database, caller: Caller, ref: str) -> Iterator[tuple[Connection, Record]]:
    """A snapshot that holds every span acknowledged so far, and the agent that `ref` names."""
    with database.snapshot() as connection:
        agent = access.find_agent(connection, caller, ref)
        if not _ends(connection, agent.id)[0]:
            yield connection, agent
            return
    wait(database, agent.id)
    with database.snapshot() as connection:
        yield connection, agent


def _ends(connection: Connection, agent_id: int) -> Any:
    """The oldest key and the newest."""
    return run_prepared(connection, _ENDS, agent=agent_id)[0]


def _is_old(key: bytes) -> bool:
    return time.time_ns() - int.from_bytes(key[:8]) > ABANDONED_AFTER
