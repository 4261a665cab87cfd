"""Users and their logins."""

import os
import secrets
import threading
import time
from functools import cache
from typing import Any

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, delete, insert, select, update

from evalkit.domain.errors import Forbidden, Unauthenticated
from evalkit.domain.times import SECOND
from evalkit.rpc.v1 import identity_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Empty
from evalkit.services import throttle
from evalkit.services.callers import Caller, end_login, mint
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.identity import tokens, users, workspaces

ADMIN = "admin"
PEOPLE = select(users).filter_by(service_workspace_id=None)
"""Users, without the accounts behind service tokens."""

_LENT_LIFETIME = 600 * SECOND

# OWASP's Argon2id profile of 19 MiB and two passes.
_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
# Each hash holds that memory, so a flood of logins takes turns.
_hashing = threading.Semaphore(os.cpu_count() or 1)


class IdentityService:
    def __init__(self, database: Database, login_lifetime: int) -> None:
        self._database = database
        self._login_lifetime = login_lifetime

    def login(self, request: pb.LoginRequest) -> pb.LoginResponse:
        name, refusal = request.username, Unauthenticated("wrong username or password")
        if (user := verify(self._database, name, request.password)) is None:
            raise refusal
        with self._database.write(throttle.lock_for(name)) as connection:
            # The password may have been changed, or the user disabled, while it was checked.
            if _active_user(connection, name) != user:
                raise refusal
            throttle.forgive(connection, name)
            return _new_login(connection, user.id, self._login_lifetime)

    def lend_login(self, request: pb.LendLoginRequest) -> pb.LoginResponse:
        name = request.username
        # Every server has this account, so a namesake at the provider is somebody else.
        if name == ADMIN:
            raise Forbidden(f'"{ADMIN}" cannot sign in through OAuth; use its login token')
        with self._database.write(throttle.lock_for(name)) as connection:
            if (user := _active_user(connection, name)) is None:
                raise Forbidden(
                    f'there is no active user "{name}"; an admin can run '
                    f"`evalkit users create {name}`"
                )
            return _new_login(connection, user.id, _LENT_LIFETIME)

    def logout(self, request: pb.LogoutRequest) -> Empty:
        with self._database.write() as connection:
            end_login(connection, request.token)
        return Empty()

    def whoami(self, request: Empty, caller: Caller) -> pb.WhoamiResponse:
        return pb.WhoamiResponse(
            username=caller.username, admin=caller.admin, expires_at=caller.expires_at
        )


def _new_login(connection: Connection, user_id: int, lifetime: int) -> pb.LoginResponse:
    now = time.time_ns()
    connection.execute(delete(tokens).where(tokens.c.user_id == user_id, tokens.c.expires_at < now))
    token, row = mint(connection, user_id, expires_at=now + lifetime)
    return pb.LoginResponse(token=token, expires_at=row.expires_at)


def verify(database: Database, username: str, password: str) -> Record | None:
    """The user, if this is their password. Raises `Throttled` after many wrong ones."""
    with database.read() as connection:
        throttle.check(connection, username)
        user = _active_user(connection, username)
    # An unknown user takes as long as a wrong password, so timing gives no name away.
    matches = _matches(user.password_hash if user else _decoy_hash(), password)
    with database.write(throttle.lock_for(username)) as connection:
        # Again, or a burst of guesses would all pass before the first was counted.
        throttle.check(connection, username)
        if not matches:
            throttle.count_failure(connection, username)
    return user if matches else None


def _active_user(connection: Connection, username: str) -> Record | None:
    return connection.execute(PEOPLE.filter_by(username=username, disabled_at=None)).first()


@cache
def _decoy_hash() -> str:
    return hash_password(secrets.token_hex())


def ensure_admin(database: Database, password: str | None) -> str | None:
    """Make `password` the admin's. On a first start with none, make one up and return it."""
    with database.write("users") as connection:
        admin = connection.execute(select(users).where(users.c.username == ADMIN)).first()
        if admin is None:
            chosen = password or secrets.token_urlsafe(15)
            add_user(connection, ADMIN, hash_password(chosen), admin=True)
            return None if password else chosen
        if password and not _matches(admin.password_hash, password):
            set_password(connection, admin.id, hash_password(password))
    return None


def add_user(connection: Connection, username: str, password_hash: str, **columns: Any) -> int:
    """Every user comes with a personal workspace of the same name."""
    now = time.time_ns()
    user_id: int = connection.execute(
        insert(users)
        .values(username=username, password_hash=password_hash, created_at=now, **columns)
        .returning(users.c.id)
    ).scalar_one()
    connection.execute(insert(workspaces).values(name=username, owner_id=user_id, created_at=now))
    return user_id


def set_password(connection: Connection, user_id: int, password_hash: str) -> None:
    """Logins made with the old password end; agent tokens go on working."""
    connection.execute(
        update(users).where(users.c.id == user_id).values(password_hash=password_hash)
    )
    end_logins(connection, user_id)


def end_logins(connection: Connection, user_id: int) -> None:
    connection.execute(
        delete(tokens).where(tokens.c.user_id == user_id, tokens.c.agent_id.is_(None))
    )


def hash_password(password: str) -> str:
    with _hashing:
        return _hasher.hash(password)


def _matches(password_hash: str, password: str) -> bool:
    try:
        with _hashing:
            return _hasher.verify(password_hash, password)
    except VerificationError:
        return False
