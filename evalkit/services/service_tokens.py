"""Service tokens, for CI. Each acts as an account that has no password and one shared workspace."""

from sqlalchemy import Connection, delete, select

from evalkit.domain.errors import Invalid, NotFound
from evalkit.rpc.v1 import admin_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Empty
from evalkit.services import access, identity
from evalkit.services.callers import Caller, mint
from evalkit.storage.database import Database
from evalkit.storage.tables.identity import tokens, users, workspaces

_TOKENS = (
    select(
        tokens.c.id,
        users.c.username.label("name"),
        workspaces.c.name.label("workspace"),
        tokens.c.created_at,
    )
    .join_from(tokens, users)
    .join(workspaces, workspaces.c.id == users.c.service_workspace_id)
    .order_by(tokens.c.created_at)
)


class ServiceTokenService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create_service_token(
        self, request: pb.CreateServiceTokenRequest, caller: Caller
    ) -> pb.ServiceToken:
        with self._database.write("users") as connection:
            workspace = access.find_workspace(connection, caller, request.workspace)
            if workspace.owner_id is not None:
                raise Invalid(
                    "a service token is for a shared workspace; see `evalkit workspaces list`"
                )
            token, row = mint(connection, _account(connection, request.name, workspace.id))
            minted = _find(connection, row.id)
        minted.token = token
        return minted

    def list_service_tokens(self, request: Empty, caller: Caller) -> pb.ListServiceTokensResponse:
        with self._database.read() as connection:
            rows = connection.execute(_TOKENS)
            return pb.ListServiceTokensResponse(tokens=[row._asdict() for row in rows])

    def revoke_service_token(
        self, request: pb.RevokeServiceTokenRequest, caller: Caller
    ) -> pb.ServiceToken:
        with self._database.write() as connection:
            found = _find(connection, request.id)
            connection.execute(delete(tokens).filter_by(id=found.id))
        return found


def _account(connection: Connection, name: str, workspace_id: int) -> int:
    """It outlives its tokens, since changelogs and experiments name it."""
    same = select(users.c.id).filter_by(username=name, service_workspace_id=workspace_id)
    if (user_id := connection.scalar(same)) is not None:
        return int(user_id)
    access.check_free_name(connection, name, "service token")
    return identity.add_user(connection, name, "", admin=False, service_workspace_id=workspace_id)


def _find(connection: Connection, token_id: str) -> pb.ServiceToken:
    row = connection.execute(_TOKENS.where(tokens.c.id == token_id)).first()
    if row is None:
        # The text is not repeated: people paste the token itself here.
        raise NotFound("there is no service token with that id; see `evalkit service-tokens list`")
    return pb.ServiceToken(**row._asdict())
