"""The versions of an agent's mapping, and how far history has been read with the active one."""

import msgspec
from sqlalchemy import Connection, select

from evalkit.collector.mapping import document
from evalkit.domain.errors import Invalid, NotFound
from evalkit.rpc.v1 import traces_pb2 as pb
from evalkit.services import access
from evalkit.services.callers import Caller
from evalkit.services.mapping_versions import activate_mapping, mapping_document
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.agents import mappings
from evalkit.storage.tables.identity import users
from evalkit.storage.tables.sessions import rereads


class MappingService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def push_mapping(
        self, request: pb.PushMappingRequest, caller: Caller
    ) -> pb.PushMappingResponse:
        with self._database.write("agents") as connection:
            agent = access.find_agent(connection, caller, request.agent, access.WRITER)
            version = activate_mapping(connection, caller, agent.id, checked(request.mapping))
            return pb.PushMappingResponse(
                agent=access.ref_of(agent),
                version=version,
                created=version != agent.mapping_version,
                rereading=rereading(connection, agent.id, version),
            )

    def list_mappings(
        self, request: pb.ListMappingsRequest, caller: Caller
    ) -> pb.ListMappingsResponse:
        with self._database.snapshot() as connection:
            agent = access.find_agent(connection, caller, request.agent)
            rows = connection.execute(
                select(mappings, users.c.username.label("author"))
                .join(users)
                .where(mappings.c.agent_id == agent.id)
                .order_by(mappings.c.version.desc())
            ).all()
            return pb.ListMappingsResponse(
                versions=[_version(row, agent.mapping_version) for row in rows],
                rereading=rereading(connection, agent.id, agent.mapping_version),
                presets=document.preset_names(),
            )

    def get_mapping(self, request: pb.GetMappingRequest, caller: Caller) -> pb.MappingDocument:
        with self._database.read() as connection:
            agent = access.find_agent(connection, caller, request.agent)
            stored = mapping_document(connection, agent.id, request.version)
        if stored is None:
            raise NotFound(
                f"the mapping of {access.ref_of(agent)} has no version {request.version}; "
                f"the latest is {agent.mapping_version}"
            )
        return pb.MappingDocument(mapping=stored)

    def get_preset(self, request: pb.GetPresetRequest, caller: Caller) -> pb.MappingDocument:
        return pb.MappingDocument(mapping=document.preset(request.name))


def checked(sent: bytes) -> bytes:
    if not sent:
        raise Invalid("mapping: give a mapping, or a preset's name such as auto")
    return document.check_mapping(sent)


def rereading(connection: Connection, agent_id: int, version: int) -> pb.Rereading:
    state = connection.execute(select(rereads).where(rereads.c.agent_id == agent_id)).first()
    if state is None:  # no span has ever arrived
        return pb.Rereading(finished=True, traces_total=0)
    if state.mapping_version != version:
        return pb.Rereading()
    return pb.Rereading(
        finished=state.cursor is None,
        traces_done=state.traces_done,
        traces_total=state.traces_total,
    )


def _version(row: Record, active: int) -> pb.MappingVersion:
    own = msgspec.json.decode(row.document, type=document.Document)
    return pb.MappingVersion(
        version=row.version,
        active=row.version == active,
        description=own.description,
        extends=document.as_list(own.extends),
        rules=len(own.rules),
        created_by=row.author,
        created_at=row.created_at,
    )
