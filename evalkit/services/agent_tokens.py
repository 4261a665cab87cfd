"""Agent tokens, for exporters that cannot carry a login. Each user sees only their own."""

from typing import Any

from sqlalchemy import Select, delete, select

from evalkit.domain.errors import Forbidden, Invalid, NotFound
from evalkit.rpc.v1 import agents_pb2 as pb
from evalkit.services import access
from evalkit.services.callers import Caller, mint
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.identity import tokens, workspaces

_MAX_NAME = 200


class TokenService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create_token(self, request: pb.CreateTokenRequest, caller: Caller) -> pb.AgentToken:
        if caller.workspace_id is not None:
            raise Forbidden("a service token cannot mint tokens, since they would outlive it")
        if len(request.name) > _MAX_NAME:
            raise Invalid(f"a token's name may have {_MAX_NAME} characters at most")
        with self._database.write() as connection:
            agent = access.find_agent(connection, caller, request.agent, access.WRITER)
            access.require_active(agent)
            token, row = mint(connection, caller.user_id, request.name, agent_id=agent.id)
        return pb.AgentToken(
            id=row.id,
            agent=access.ref_of(agent),
            name=row.name,
            created_at=row.created_at,
            token=token,
        )

    def list_tokens(self, request: pb.ListTokensRequest, caller: Caller) -> pb.ListTokensResponse:
        query = _own_tokens(caller).order_by(tokens.c.created_at)
        with self._database.read() as connection:
            if request.agent:
                agent = access.find_agent(connection, caller, request.agent)
                query = query.where(agents.c.id == agent.id)
            return pb.ListTokensResponse(tokens=map(_message, connection.execute(query)))

    def revoke_token(self, request: pb.RevokeTokenRequest, caller: Caller) -> pb.AgentToken:
        with self._database.write() as connection:
            row = connection.execute(_own_tokens(caller).where(tokens.c.id == request.id)).first()
            if row is None:
                # The text is not repeated: people paste the token itself here.
                raise NotFound("you have no token with that id; see `evalkit tokens list`")
            connection.execute(delete(tokens).where(tokens.c.id == row.id))
        return _message(row)


def _own_tokens(caller: Caller) -> Select[*tuple[Any, ...]]:
    return (
        select(
            tokens.c.id,
            tokens.c.name.label("label"),
            tokens.c.created_at,
            agents.c.name,
            workspaces.c.name.label("workspace"),
        )
        .join_from(tokens, agents)
        .join(workspaces)
        .where(tokens.c.user_id == caller.user_id)
    )


def _message(row: Record) -> pb.AgentToken:
    return pb.AgentToken(
        id=row.id, agent=access.ref_of(row), name=row.label, created_at=row.created_at
    )
