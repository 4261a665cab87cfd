"""Who may do what in a workspace."""

from sqlalchemy import ColumnElement, Connection, bindparam, func, or_, select, true

from evalkit.domain.errors import Conflict, Forbidden, Invalid, NotFound
from evalkit.domain.names import Ref, check_name
from evalkit.services.callers import Caller
from evalkit.storage.database import Record, run_prepared
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.identity import members, workspaces

VIEWER, WRITER, REVIEWER = "viewer", "writer", "reviewer"
ANY_ROLE = (VIEWER, WRITER, REVIEWER)

_WORKSPACE = select(workspaces).where(workspaces.c.name == bindparam("name"))
_ROLES = select(members.c.role).where(
    members.c.workspace_id == bindparam("workspace"), members.c.user_id == bindparam("user")
)
AGENTS = select(agents, workspaces.c.name.label("workspace"), workspaces.c.owner_id).join(
    workspaces
)
_AGENT = AGENTS.where(
    agents.c.workspace_id == bindparam("workspace"), agents.c.name == bindparam("name")
)


def roles_in(connection: Connection, caller: Caller, workspace: Record) -> set[str]:
    """Admins, an owner and the workspace's service tokens hold every role but reviewer."""
    own = workspace.owner_id == caller.user_id or workspace.id == caller.workspace_id
    roles = {VIEWER, WRITER} if caller.admin or own else set()
    if workspace.owner_id is None:
        given = run_prepared(connection, _ROLES, workspace=workspace.id, user=caller.user_id)
        roles.update(row.role for row in given)
    return roles


def find_workspace(connection: Connection, caller: Caller, name: str, *roles: str) -> Record:
    """The workspace, if the caller holds one of `roles` there. No name means the caller's own.

    With no roles, any shared workspace is open to a user, but nobody else's personal one.
    """
    name = name or caller.username
    if not (found := run_prepared(connection, _WORKSPACE, name=name)):
        raise NotFound(f'there is no workspace "{name}"; see `evalkit workspaces list`')
    workspace: Record = found[0]
    held = roles_in(connection, caller, workspace)
    if workspace.owner_id is not None and not held:
        raise Forbidden(f'"{name}" is the personal workspace of another user')
    if caller.workspace_id is not None and not held:
        raise Forbidden(f'this service token is not for "{name}"; see `evalkit workspaces list`')
    if caller.workspace_id is not None and roles and held.isdisjoint(roles):
        raise Forbidden(f"a service token cannot be a {roles[0]}; log in as a user who is one")
    if roles and held.isdisjoint(roles):
        raise Forbidden(
            f'you need the {" or ".join(roles)} role in "{name}"; an admin can run '
            f"`evalkit workspaces members add {name} {caller.username} --role {roles[0]}`"
        )
    return workspace


def readable_by(caller: Caller) -> ColumnElement[bool]:
    """A condition on `workspaces`: those in which the caller holds any role."""
    if caller.admin:
        return true()
    if caller.workspace_id is not None:
        return open_to(caller)
    joined = select(members.c.workspace_id).where(members.c.user_id == caller.user_id)
    return or_(workspaces.c.owner_id == caller.user_id, workspaces.c.id.in_(joined))


def open_to(caller: Caller) -> ColumnElement[bool]:
    """A condition on `workspaces`: the caller's own, and the shared ones whose cases they read."""
    own = workspaces.c.owner_id == caller.user_id
    if caller.workspace_id is not None:
        return or_(own, workspaces.c.id == caller.workspace_id)
    return or_(own, workspaces.c.owner_id.is_(None))


def listed_in(connection: Connection, caller: Caller, name: str) -> ColumnElement[bool]:
    """A condition on `workspaces`: the one named, or with no name all that are `readable_by`."""
    if not name:
        return readable_by(caller)
    found: int = find_workspace(connection, caller, name, *ANY_ROLE).id
    return workspaces.c.id == found


def find_agent(connection: Connection, caller: Caller, ref: str, *roles: str) -> Record:
    """A row of `AGENTS`, if the caller holds one of `roles` (by default any) in its workspace."""
    name, workspace_name = parsed = Ref.parse(ref, caller.username)
    workspace = find_workspace(connection, caller, workspace_name, *(roles or ANY_ROLE))
    agent = connection.execute(_AGENT, {"workspace": workspace.id, "name": name}).first()
    if agent is None:
        raise NotFound(
            f'there is no agent "{parsed}"; create it with '
            f"`evalkit agents create {name} --workspace {workspace_name}`"
        )
    return agent


def destination(connection: Connection, caller: Caller, ref: str) -> Record:
    """The agent that the caller exports to: an agent token's own, or one that a writer names."""
    if (agent := caller.agent) is None:
        if not ref:
            raise Invalid("with a login token, name the agent; an agent token needs no name")
        return find_agent(connection, caller, ref, WRITER)
    if ref and Ref.parse(ref, agent.workspace) != (agent.name, agent.workspace):
        raise Forbidden(
            f'the token exports to {ref_of(agent)}, not to "{ref}"; '
            "mint one for that agent with `evalkit tokens create`"
        )
    return agent


def require_active(agent: Record) -> Record:
    """An archived agent can be read, but takes nothing new."""
    if agent.archived_at is not None:
        ref = ref_of(agent)
        raise Conflict(f'agent "{ref}" is archived; see `evalkit agents restore {ref}`')
    return agent


def check_free_name(connection: Connection, name: str, noun: str) -> None:
    """Users and workspaces share their names, which must differ in more than case."""
    same = func.lower(workspaces.c.name) == check_name(name, noun).lower()
    if taken := connection.execute(select(workspaces).where(same)).first():
        holder = "workspace" if taken.owner_id is None else "user"
        raise Conflict(f'there is already a {holder} "{taken.name}"; choose another name')


def find_agent_to_care_for(connection: Connection, caller: Caller, ref: str) -> Record:
    """For deleting data or changing what is kept, which a token that leaks from CI must not do."""
    if caller.workspace_id is not None:
        raise Forbidden("a service token may not delete runs or change what is kept; log in")
    return find_agent(connection, caller, ref, WRITER)


def ref_of(row: Record) -> str:
    """`name@workspace` of a row that has both."""
    return str(Ref(row.name, row.workspace))
