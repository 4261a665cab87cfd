"""Each agent's mapping, compiled once."""

from sqlalchemy import Connection

from evalkit.collector.mapping.engine import Mapping, compile_mapping
from evalkit.services.mapping_versions import mapping_document

_MAX_REMEMBERED = 4096


class AgentMappings:
    """A version never changes, so nothing here goes stale."""

    def __init__(self) -> None:
        self._compiled: dict[tuple[int, int], Mapping] = {}

    def get(self, connection: Connection, agent_id: int, version: int) -> Mapping:
        if (mapping := self._compiled.get((agent_id, version))) is None:
            if len(self._compiled) >= _MAX_REMEMBERED:
                self._compiled.clear()
            mapping = compile_mapping(mapping_document(connection, agent_id, version) or b"")
            self._compiled[agent_id, version] = mapping
        return mapping
