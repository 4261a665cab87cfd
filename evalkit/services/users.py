"""User accounts."""

import time

from sqlalchemy import Connection, update

from evalkit.domain.errors import Conflict, Forbidden, Invalid, NotFound
from evalkit.rpc.v1 import accounts_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Empty
from evalkit.services import access, identity, throttle
from evalkit.services.callers import Caller
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.identity import users

_PASSWORD_LENGTHS = range(8, 1025)


class UserService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create_user(self, request: pb.CreateUserRequest, caller: Caller) -> pb.User:
        password_hash = hash_of_new(request.password)
        with self._database.write("users") as connection:
            access.check_free_name(connection, request.username, "user")
            identity.add_user(connection, request.username, password_hash, admin=request.admin)
            return _message(find_user(connection, request.username))

    def list_users(self, request: Empty, caller: Caller) -> pb.ListUsersResponse:
        with self._database.read() as connection:
            rows = connection.execute(identity.PEOPLE.order_by(users.c.username))
            return pb.ListUsersResponse(users=map(_message, rows))

    def set_password(self, request: pb.SetPasswordRequest, caller: Caller) -> pb.User:
        name = request.username
        if not caller.admin and name != caller.username:
            raise Forbidden("only an admin may set another user's password")
        password_hash = hash_of_new(request.password)
        if not (caller.admin or identity.verify(self._database, name, request.current_password)):
            raise Forbidden("the current password is wrong")
        with self._database.write(throttle.lock_for(name)) as connection:
            found = find_user(connection, name)
            identity.set_password(connection, found.id, password_hash)
            throttle.forgive(connection, name)
            return _message(found)

    def disable_user(self, request: pb.UserRequest, caller: Caller) -> pb.User:
        name = request.username
        if name in (identity.ADMIN, caller.username):
            raise Conflict(f'"{name}" cannot be disabled, so that an admin can always log in')
        with self._database.write(throttle.lock_for(name)) as connection:
            user = find_user(connection, name)
            identity.end_logins(connection, user.id)
            return _set_disabled(connection, user, user.disabled_at or time.time_ns())

    def enable_user(self, request: pb.UserRequest, caller: Caller) -> pb.User:
        with self._database.write() as connection:
            return _set_disabled(connection, find_user(connection, request.username), None)


def find_user(connection: Connection, username: str) -> Record:
    user = connection.execute(identity.PEOPLE.filter_by(username=username)).first()
    if user is None:
        raise NotFound(f'there is no user "{username}"; see `evalkit users list`')
    return user


def hash_of_new(password: str) -> str:
    if len(password) not in _PASSWORD_LENGTHS:
        lengths = _PASSWORD_LENGTHS
        raise Invalid(f"a password needs from {lengths[0]} to {lengths[-1]:,} characters")
    return identity.hash_password(password)


def _set_disabled(connection: Connection, user: Record, disabled_at: int | None) -> pb.User:
    statement = update(users).filter_by(id=user.id).values(disabled_at=disabled_at)
    return _message(connection.execute(statement.returning(users)).one())


def _message(user: Record) -> pb.User:
    return pb.User(
        username=user.username,
        admin=user.admin,
        created_at=user.created_at,
        disabled_at=user.disabled_at,
    )
