"""Each agent's redaction rules and retention."""

import secrets
from typing import Any

import msgspec
from sqlalchemy import Connection, update

from evalkit.domain.errors import Invalid
from evalkit.rpc.v1 import care_pb2 as pb
from evalkit.services import access
from evalkit.services.callers import Caller
from evalkit.services.redaction import Rules, check_rules, read_rules
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.agents import agents

_MAX_DAYS = 36_500


class DataPolicyService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get_data_policy(self, request: pb.GetDataPolicyRequest, caller: Caller) -> pb.DataPolicy:
        with self._database.read() as connection:
            return _message(access.find_agent(connection, caller, request.agent))

    def set_redaction(self, request: pb.SetRedactionRequest, caller: Caller) -> pb.DataPolicy:
        keys, patterns = list(dict.fromkeys(request.keys)), list(dict.fromkeys(request.patterns))
        with self._database.write("agents") as connection:
            agent = access.find_agent_to_care_for(connection, caller, request.agent)
            check_rules(keys, patterns)
            # Kept for good, so that a redacted id stays the same and can be found to be deleted.
            salt = agent.redaction_salt or secrets.token_hex(16)
            rules = msgspec.json.encode(Rules(keys, patterns, salt)) if keys or patterns else None
            return _change(connection, agent, redaction=rules, redaction_salt=salt)

    def set_retention(self, request: pb.SetRetentionRequest, caller: Caller) -> pb.DataPolicy:
        with self._database.write("agents") as connection:
            agent = access.find_agent_to_care_for(connection, caller, request.agent)
            if request.HasField("days") and not 0 < request.days <= _MAX_DAYS:
                raise Invalid(f"runs are kept from 1 to {_MAX_DAYS:,} days, or for ever")
            return _change(connection, agent, retention_days=request.days or None)


def _change(connection: Connection, agent: Record, **changes: Any) -> pb.DataPolicy:
    connection.execute(update(agents).filter_by(id=agent.id).values(changes))
    return _message(connection.execute(access.AGENTS.where(agents.c.id == agent.id)).one())


def _message(agent: Record) -> pb.DataPolicy:
    rules = read_rules(agent.redaction) if agent.redaction else Rules([], [], "")
    return pb.DataPolicy(
        agent=access.ref_of(agent),
        keys=rules.keys,
        patterns=rules.patterns,
        retention_days=agent.retention_days,
    )
