"""Shared workspaces, their members and their promotion links."""

import time

from sqlalchemy import Connection, delete, insert, select

from evalkit.domain.errors import Conflict, Invalid
from evalkit.domain.names import check_choice
from evalkit.rpc.v1 import accounts_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Empty
from evalkit.services import access, links
from evalkit.services.callers import Caller
from evalkit.services.users import find_user
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.identity import members, promotion_links, users, workspaces


class WorkspaceService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create_workspace(self, request: pb.CreateWorkspaceRequest, caller: Caller) -> pb.Workspace:
        with self._database.write("users") as connection:
            access.check_free_name(connection, request.name, "workspace")
            statement = insert(workspaces).values(name=request.name, created_at=time.time_ns())
            row = connection.execute(statement.returning(workspaces)).one()
            return _message(connection, caller, row, None)

    def list_workspaces(self, request: Empty, caller: Caller) -> pb.ListWorkspacesResponse:
        owner = workspaces.c.owner_id
        query = select(workspaces).where(access.open_to(caller))
        with self._database.read() as connection:
            linked = links.links(connection)
            rows = connection.execute(query.order_by(owner.is_(None), workspaces.c.name)).all()
            return pb.ListWorkspacesResponse(
                workspaces=[_message(connection, caller, row, linked.get(row.id)) for row in rows]
            )

    def list_members(
        self, request: pb.ListMembersRequest, caller: Caller
    ) -> pb.ListMembersResponse:
        if request.role:
            check_choice(request.role, access.ANY_ROLE, "role")
        with self._database.read() as connection:
            held = roles_by_member(connection, _shared(connection, caller, request.workspace).id)
        return pb.ListMembersResponse(
            members=[
                pb.Member(username=username, roles=roles)
                for username, roles in held.items()
                if not request.role or request.role in roles
            ]
        )

    def add_member(self, request: pb.MemberRequest, caller: Caller) -> pb.Member:
        if not request.roles:
            raise Invalid(f"name a role: {', '.join(access.ANY_ROLE)}")
        with self._database.write() as connection:
            member = _member(connection, caller, request)
            connection.execute(
                self._database.insert(members).on_conflict_do_nothing(),
                [member | {"role": role} for role in request.roles],
            )
            return _member_message(connection, member, request.username)

    def remove_member(self, request: pb.MemberRequest, caller: Caller) -> pb.Member:
        with self._database.write() as connection:
            member = _member(connection, caller, request)
            taken = members.c.role.in_(set(request.roles or access.ANY_ROLE))
            connection.execute(delete(members).filter_by(**member).where(taken))
            return _member_message(connection, member, request.username)

    def set_promotion_target(
        self, request: pb.SetPromotionTargetRequest, caller: Caller
    ) -> pb.Workspace:
        with self._database.write(links.lock_for(None)) as connection:
            source = _shared(connection, caller, request.workspace)
            if request.target:
                target = _shared(connection, caller, request.target)
                _check_link(source, target, links.links(connection))
                link = self._database.insert(promotion_links).on_conflict_do_nothing()
                connection.execute(link.values(source_id=source.id, target_id=target.id))
            else:
                links.refuse_in_target(connection, source.id, "clear the link")
                connection.execute(delete(promotion_links).filter_by(source_id=source.id))
            return _message(connection, caller, source, links.links(connection).get(source.id))


def roles_by_member(connection: Connection, workspace_id: int) -> dict[str, list[str]]:
    """Disabled users are left out."""
    query = (
        select(users.c.username, members.c.role)
        .join_from(members, users)
        .where(members.c.workspace_id == workspace_id, users.c.disabled_at.is_(None))
    )
    held: dict[str, list[str]] = {}
    for row in connection.execute(query.order_by(users.c.username, members.c.role)):
        held.setdefault(row.username, []).append(row.role)
    return held


def _shared(connection: Connection, caller: Caller, name: str) -> Record:
    workspace = access.find_workspace(connection, caller, name)
    if workspace.owner_id is not None:
        raise Invalid(f'"{name}" is a personal workspace, which has no members and no links')
    return workspace


def _member(connection: Connection, caller: Caller, request: pb.MemberRequest) -> dict[str, int]:
    for role in request.roles:
        check_choice(role, access.ANY_ROLE, "role")
    workspace = _shared(connection, caller, request.workspace)
    return {"workspace_id": workspace.id, "user_id": find_user(connection, request.username).id}


def _member_message(connection: Connection, member: dict[str, int], username: str) -> pb.Member:
    roles = connection.scalars(select(members.c.role).filter_by(**member))
    return pb.Member(username=username, roles=sorted(roles))


def _check_link(source: Record, target: Record, linked: dict[int, links.Link]) -> None:
    if source.id == target.id:
        raise Invalid("a workspace cannot promote to itself")
    for link in filter(None, (linked.get(source.id), linked.get(target.id))):
        if (link.source_id, link.target_id) != (source.id, target.id):
            raise Conflict(
                f'"{link.source}" already promotes to "{link.target}", and a workspace can be in '
                f"only one link; clear it with `evalkit workspaces promote-to {link.source} --none`"
            )


def _message(
    connection: Connection, caller: Caller, workspace: Record, link: links.Link | None
) -> pb.Workspace:
    return pb.Workspace(
        name=workspace.name,
        shared=workspace.owner_id is None,
        roles=sorted(access.roles_in(connection, caller, workspace)),
        promotes_to=link.target if link and link.source_id == workspace.id else None,
        promoted_from=link.source if link and link.target_id == workspace.id else None,
        created_at=workspace.created_at,
    )
