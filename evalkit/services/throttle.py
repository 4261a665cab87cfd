"""Slows password guessing: for each username, ten wrong tries and then one every six seconds.

The count is in SQL, so replicas share it. Logins that exist are never affected.
"""

import hashlib
import math
import time

from sqlalchemy import Connection, delete, insert, select

from evalkit.domain.errors import Throttled
from evalkit.domain.times import SECOND
from evalkit.storage.tables.identity import login_failures

FREE_TRIES = 10
_PENALTY = 6 * SECOND


def lock_for(username: str) -> str:
    return f"logins of {username}"


def check(connection: Connection, username: str) -> None:
    wait = _debt(connection, username) - (FREE_TRIES - 1) * _PENALTY
    if wait > 0:
        raise Throttled(f"too many wrong passwords; try again in {math.ceil(wait / SECOND)} s")


def count_failure(connection: Connection, username: str) -> None:
    """Call it holding `lock_for` the name."""
    now, debt = time.time_ns(), _debt(connection, username)
    forgive(connection, username)
    forgiven = select(login_failures.c.name_hash).where(login_failures.c.forgiven_at < now)
    unlocked = forgiven.with_for_update(skip_locked=True)
    connection.execute(delete(login_failures).where(login_failures.c.name_hash.in_(unlocked)))
    connection.execute(
        insert(login_failures).values(name_hash=_hash(username), forgiven_at=now + debt + _PENALTY)
    )


def forgive(connection: Connection, username: str) -> None:
    connection.execute(delete(login_failures).filter_by(name_hash=_hash(username)))


def _debt(connection: Connection, username: str) -> int:
    query = select(login_failures.c.forgiven_at).filter_by(name_hash=_hash(username))
    return max(0, (connection.scalar(query) or 0) - time.time_ns())


def _hash(username: str) -> bytes:
    return hashlib.sha256(username.encode()).digest()
