"""An agent's mappings: numbered, immutable, and the latest one active."""

import time
from collections.abc import Callable

from sqlalchemy import Connection, insert, select, update

from evalkit.services.callers import Caller
from evalkit.storage.tables.agents import agents, mappings

DEFAULT_MAPPING = b'"auto"'

CheckMapping = Callable[[bytes], bytes]
"""From a mapping or a preset's name, in JSON, to the document to store. Raises `Invalid`."""


def activate_mapping(connection: Connection, caller: Caller, agent_id: int, document: bytes) -> int:
    """Return the active version, which is new unless it already had this content."""
    this_agent = agents.c.id == agent_id
    version: int = connection.execute(
        select(agents.c.mapping_version).where(this_agent).with_for_update(key_share=True)
    ).scalar_one()
    if document == mapping_document(connection, agent_id, version):
        return version
    version += 1
    connection.execute(update(agents).where(this_agent).values(mapping_version=version))
    connection.execute(
        insert(mappings).values(
            agent_id=agent_id,
            version=version,
            document=document,
            user_id=caller.user_id,
            created_at=time.time_ns(),
        )
    )
    return version


def mapping_document(connection: Connection, agent_id: int, version: int) -> bytes | None:
    document: bytes | None = connection.scalar(
        select(mappings.c.document).where(
            mappings.c.agent_id == agent_id, mappings.c.version == version
        )
    )
    return document
