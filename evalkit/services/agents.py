"""Agents: what is evaluated, and where its trajectories come from."""

import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import Connection, update

from evalkit.domain import jsontext
from evalkit.domain.errors import Conflict, Forbidden, Invalid
from evalkit.domain.names import check_choice, check_name
from evalkit.rpc.v1 import agents_pb2 as pb
from evalkit.services import access
from evalkit.services.callers import Caller
from evalkit.services.experiment_rows import refuse_while_running
from evalkit.services.harnesses import Harnesses
from evalkit.services.keys import Keys
from evalkit.services.mapping_versions import DEFAULT_MAPPING, CheckMapping, activate_mapping
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.identity import workspaces

OTEL, ATIF = "otel", "atif"
_MAX_URL = 2000
_PROVIDES = {"thinking": False, "artifacts": False, "workspace": False}


class AgentService:
    def __init__(self, database: Database, keys: Keys, check_mapping: CheckMapping) -> None:
        self._database = database
        self._keys = keys
        self._harnesses = Harnesses(keys)
        self._check_mapping = check_mapping

    def create_agent(self, request: pb.CreateAgentRequest, caller: Caller) -> pb.Agent:
        source = request.trajectory_source or (
            ATIF if request.harness_url and not request.mapping else OTEL
        )
        with self._database.write() as connection:
            workspace = access.find_workspace(connection, caller, request.workspace, access.WRITER)
            agent_id = connection.scalar(
                self._database.insert(agents)
                .values(
                    workspace_id=workspace.id,
                    name=check_name(request.name, "agent"),
                    trajectory_source=_source(source, request.mapping),
                    harness_url=checked_url(request.harness_url, caller, workspace.owner_id),
                    api_key=stored_key(self._keys, request.api_key, workspace.owner_id),
                    provides=_provides(_PROVIDES, request.provides),
                    mapping_version=0,
                    created_at=time.time_ns(),
                )
                .on_conflict_do_nothing()
                .returning(agents.c.id)
            )
            if agent_id is None:
                ref = f"{request.name}@{workspace.name}"
                raise Conflict(f'agent "{ref}" already exists; see `evalkit agents show {ref}`')
            document = self._check_mapping(request.mapping or DEFAULT_MAPPING)
            activate_mapping(connection, caller, agent_id, document)
            return _reload(connection, agent_id)

    def list_agents(self, request: pb.ListAgentsRequest, caller: Caller) -> pb.ListAgentsResponse:
        query = access.AGENTS
        if not request.archived:
            query = query.where(agents.c.archived_at.is_(None))
        with self._database.read() as connection:
            query = query.where(access.listed_in(connection, caller, request.workspace))
            rows = connection.execute(query.order_by(workspaces.c.name, agents.c.name))
            return pb.ListAgentsResponse(agents=map(_message, rows))

    def get_agent(self, request: pb.AgentRequest, caller: Caller) -> pb.Agent:
        with self._database.read() as connection:
            return _message(access.find_agent(connection, caller, request.agent))

    def edit_agent(self, request: pb.EditAgentRequest, caller: Caller) -> pb.Agent:
        with self._database.write("agents") as connection:
            agent = access.find_agent(connection, caller, request.agent, access.WRITER)
            access.require_active(agent)
            source = request.trajectory_source or agent.trajectory_source
            if source != agent.trajectory_source:
                refuse_while_running(connection, agent.id, "the trajectory source")
            changes: dict[str, Any] = {
                "trajectory_source": _source(source, request.mapping),
                "provides": _provides(agent.provides, request.provides),
            }
            if request.HasField("harness_url"):
                _require_url_setter(caller, agent.owner_id)
                changes["harness_url"] = checked_url(request.harness_url, caller, agent.owner_id)
            if request.HasField("api_key"):
                changes["api_key"] = stored_key(self._keys, request.api_key, agent.owner_id)
            connection.execute(update(agents).where(agents.c.id == agent.id).values(changes))
            if request.mapping:
                activate_mapping(connection, caller, agent.id, self._check_mapping(request.mapping))
            return _reload(connection, agent.id)

    def archive_agent(self, request: pb.AgentRequest, caller: Caller) -> pb.Agent:
        return self._set_archived(request.agent, caller, True)

    def restore_agent(self, request: pb.AgentRequest, caller: Caller) -> pb.Agent:
        return self._set_archived(request.agent, caller, False)

    def get_capabilities(self, request: pb.AgentRequest, caller: Caller) -> pb.HarnessCapabilities:
        with self._database.read() as connection:
            agent = access.require_active(access.find_agent(connection, caller, request.agent))
        found = self._harnesses.capabilities(agent)
        return pb.HarnessCapabilities(document=jsontext.dumps(found._asdict()))

    def _set_archived(self, ref: str, caller: Caller, archived: bool) -> pb.Agent:
        with self._database.write("agents") as connection:
            agent = access.find_agent(connection, caller, ref, access.WRITER)
            since = (agent.archived_at or time.time_ns()) if archived else None
            connection.execute(update(agents).filter_by(id=agent.id).values(archived_at=since))
            return _reload(connection, agent.id)


def stored_key(keys: Keys, key: str, owner_id: int | None) -> bytes | None:
    """The key to store for something in the workspace that `owner_id` owns."""
    if key and owner_id is not None:
        raise Invalid(
            "the server never calls a personal URL, so it keeps no key for one; "
            "name the key's variable under `credentials` in evalkit.yaml"
        )
    return keys.encrypt(key)


def checked_url(url: str, caller: Caller, owner_id: int | None) -> str | None:
    """The URL to store for something in the workspace that `owner_id` owns; None for no URL."""
    if not url:
        return None
    _require_url_setter(caller, owner_id)
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if len(url) > _MAX_URL:
        raise Invalid(f"a URL may have {_MAX_URL:,} characters at most")
    if not valid or not url.isprintable() or " " in url:
        raise Invalid(f'"{url}" is not a URL; write it like https://agent.internal/evalkit/v1')
    if parts.username or parts.password:
        raise Invalid("a URL may not hold credentials, since every member can read it")
    return url


def _require_url_setter(caller: Caller, owner_id: int | None) -> None:
    if owner_id is None and not caller.admin:
        raise Forbidden(
            "only an admin may set a URL in a shared workspace, since the server sends keys to it"
        )


def _source(source: str, mapping: bytes) -> str:
    if mapping and source == ATIF:
        raise Invalid("a mapping reads spans, so it needs `--trajectory-source otel`")
    return check_choice(source, (OTEL, ATIF), "trajectory source")


def _provides(current: Mapping[str, bool], changes: Mapping[str, bool]) -> dict[str, bool]:
    for name in changes:
        check_choice(name, _PROVIDES, "capability")
    return {**current, **changes}


def _reload(connection: Connection, agent_id: int) -> pb.Agent:
    return _message(connection.execute(access.AGENTS.where(agents.c.id == agent_id)).one())


def _message(agent: Record) -> pb.Agent:
    return pb.Agent(
        ref=access.ref_of(agent),
        name=agent.name,
        workspace=agent.workspace,
        trajectory_source=agent.trajectory_source,
        harness_url=agent.harness_url,
        mapping_version=agent.mapping_version,
        provides=agent.provides,
        created_at=agent.created_at,
        archived_at=agent.archived_at,
        has_api_key=agent.api_key is not None,
    )
