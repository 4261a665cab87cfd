"""Tokens, and who is calling."""

import hashlib
import secrets
import time
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, or_, select

from evalkit.domain.errors import Forbidden, Unauthenticated
from evalkit.rpc.v1.options_pb2 import ACCESS_ADMIN, ACCESS_EXPORT
from evalkit.storage.database import Database, Record, run_prepared
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.identity import members, tokens, users, workspaces


class Caller(NamedTuple):
    user_id: int
    username: str
    admin: bool
    expires_at: int | None
    agent_id: int | None
    """Set for an agent token, which can only export to that agent."""
    workspace_id: int | None = None
    """Set for a service token: the one shared workspace that is open to it."""
    agent: Record | None = None
    """For an agent token, its agent's row and the name of its `workspace`."""


SERVER = Caller(user_id=0, username="the server", admin=True, expires_at=None, agent_id=None)
"""Background work. It has no row in `users`, and no personal workspace."""

_WRITES_TO_AGENT = (
    select(agents.c.id)
    .join_from(agents, workspaces)
    .outerjoin(members, (members.c.workspace_id == workspaces.c.id) & (members.c.role == "writer"))
    .where(
        agents.c.id == tokens.c.agent_id,
        or_(workspaces.c.owner_id == users.c.id, members.c.user_id == users.c.id),
    )
    .correlate(tokens, users)
    .exists()
)
_CALLER = (
    select(tokens.c.user_id, users.c.username, users.c.admin, tokens.c.expires_at)
    .add_columns(tokens.c.agent_id, users.c.service_workspace_id)
    .add_columns(or_(tokens.c.agent_id.is_(None), users.c.admin, _WRITES_TO_AGENT))
    # An agent token's agent comes along, which saves every export a round trip.
    .add_columns(agents, workspaces.c.name.label("workspace"))
    .join_from(tokens, users)
    .outerjoin(agents, agents.c.id == tokens.c.agent_id)
    .outerjoin(workspaces, workspaces.c.id == agents.c.workspace_id)
    .where(tokens.c.hash == bindparam("hash"), users.c.disabled_at.is_(None))
)


def mint(
    connection: Connection, user_id: int, name: str = "", **columns: Any
) -> tuple[str, Record]:
    """A new token and its row. Only a hash is stored, so the token can never be shown again."""
    token = f"ek_{secrets.token_urlsafe(32)}"
    statement = insert(tokens).values(
        id=secrets.token_hex(6),
        hash=_hash(token),
        user_id=user_id,
        name=name,
        created_at=time.time_ns(),
        **columns,
    )
    return token, connection.execute(statement.returning(tokens)).one()


def end_login(connection: Connection, token: str) -> None:
    connection.execute(delete(tokens).filter_by(hash=_hash(token), agent_id=None))


def identify(connection: Connection, token: str) -> Caller:
    """Looked up on every call, so that revoking a token, or its minter's role, acts at once."""
    if not token:
        raise Unauthenticated(
            "no token was sent; run `evalkit login`, or send `authorization: Bearer <token>`"
        )
    rows = run_prepared(connection, _CALLER, hash=_hash(token))
    if not rows:
        raise Unauthenticated(
            "the token is unknown or was revoked; run `evalkit login`, "
            "or `evalkit tokens create` for an exporter"
        )
    user_id, username, admin, expires_at, agent_id, workspace_id, entitled = rows[0][:7]
    agent = None if agent_id is None else rows[0]
    caller = Caller(user_id, username, bool(admin), expires_at, agent_id, workspace_id, agent)
    if not entitled:
        raise Forbidden(
            f'"{caller.username}", who minted this token, is no longer a writer in the agent\'s '
            "workspace; a writer can mint another with `evalkit tokens create`"
        )
    if caller.expires_at is not None and caller.expires_at <= time.time_ns():
        raise Unauthenticated("the login has expired; run `evalkit login`")
    return caller


def authenticate(database: Database, token: str | None, access: int) -> Caller:
    """The logged-in user behind an API call. With None for a token, it is the server's own."""
    if token is None:
        return SERVER
    with database.read() as connection:
        caller = identify(connection, token)
    if caller.agent_id is not None and access != ACCESS_EXPORT:
        raise Forbidden("an agent token can only export spans; run `evalkit login` to use the API")
    if access == ACCESS_ADMIN and not caller.admin:
        raise Forbidden("only an admin may do this")
    return caller


def _hash(token: str) -> bytes:
    # Tokens are random and long, so unlike passwords they need no slow hash.
    return hashlib.sha256(token.encode()).digest()
