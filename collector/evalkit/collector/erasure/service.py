"""Deletes one run's or one end user's data."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, delete, select

from evalkit.collector import inbox
from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.erasure.sessions import BATCH, SessionEraser
from evalkit.domain.errors import Invalid, NotFound, Unavailable
from evalkit.domain.names import stored_id
from evalkit.rpc.v1 import care_pb2 as pb
from evalkit.services import access, run_index
from evalkit.services.callers import Caller
from evalkit.services.redaction import Redactor, alias
from evalkit.services.run_erasure import erase_recorded
from evalkit.storage.blobs import Blobs
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.claims import session_claims
from evalkit.storage.tables.runs import feedback
from evalkit.storage.tables.sessions import sessions


class ErasureService:
    def __init__(self, database: Database, mappings: AgentMappings, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs
        self._sessions = SessionEraser(database, mappings)

    def delete_run(self, request: pb.DeleteRunRequest, caller: Caller) -> pb.Deleted:
        agent, deleted = self._agent(request.agent, caller), pb.Deleted()
        names = _stored_forms(agent, request.run_id, "session.id")
        with self._database.write(*_locks(agent)) as connection:
            self._sessions.catch_up(connection, agent.id)
            deleted.feedback = _delete_feedback(connection, agent, feedback.c.session_id.in_(names))
            self._erase(connection, agent, names, deleted)
        if not (deleted.runs or deleted.feedback):
            raise NotFound(f'{access.ref_of(agent)} has no run "{request.run_id}" to delete')
        deleted.log_cleared = self._database.scrub()
        return deleted

    def delete_end_user(self, request: pb.DeleteEndUserRequest, caller: Caller) -> pb.Deleted:
        agent, deleted = self._agent(request.agent, caller), pb.Deleted()
        if not request.end_user:
            raise Invalid("name the end user by the id that the agent's spans carry")
        names = _stored_forms(agent, request.end_user, "user.id")
        theirs = select(sessions.c.session_id).filter_by(agent_id=agent.id)
        with self._database.write(*_locks(agent)) as connection:
            self._sessions.catch_up(connection, agent.id)
            given = feedback.c.user.in_(names)
            rated = select(feedback.c.session_id).filter_by(agent_id=agent.id).where(given)
            changed = set(connection.scalars(rated))
            run_index.sessions_changed(self._database, connection, agent.id, changed)
            deleted.feedback = _delete_feedback(connection, agent, given)
        with self._database.read() as connection:
            ids = connection.scalars(theirs.where(sessions.c.user.in_(names))).all()
        for start in range(0, len(ids), BATCH):
            with self._database.write(*_locks(agent)) as connection:
                self._sessions.catch_up(connection, agent.id)
                self._erase(connection, agent, ids[start : start + BATCH], deleted)
        deleted.log_cleared = self._database.scrub()
        return deleted

    def _agent(self, ref: str, caller: Caller) -> Record:
        with self._database.read() as connection:
            agent = access.find_agent_to_care_for(connection, caller, ref)
        if not inbox.wait(self._database, agent.id):
            raise Unavailable(
                "some of the agent's spans are yet to be assembled, and would be missed; "
                "check that a collector is running, and try again"
            )
        return agent

    def _erase(
        self, connection: Connection, agent: Record, ids: Collection[str], deleted: pb.Deleted
    ) -> None:
        """A session that an experiment's run claims takes that run, and its other sessions, too."""
        claim = session_claims.c
        claims = select(claim.session_id, claim.run_id).where(
            claim.agent_id == agent.id, claim.experiment_id.is_not(None)
        )
        owners = connection.execute(claims.where(claim.session_id.in_(ids))).all()
        run_ids = {row.run_id for row in owners}
        claimed = set(connection.scalars(claims.where(claim.run_id.in_(run_ids))))
        held = select(sessions.c.session_id).filter_by(agent_id=agent.id)
        app_runs = connection.scalars(held.where(sessions.c.session_id.in_({*ids} - claimed)))
        deleted.runs += len(app_runs.all()) + len(run_ids)
        deleted.spans += self._sessions.erase(connection, agent.id, {*ids, *claimed}, recent=True)
        erase_recorded(self._database, connection, self._blobs, agent.id, run_ids)


def _locks(agent: Record) -> tuple[str, ...]:
    # The lock on agents keeps an experiment from starting again meanwhile.
    return "agents", *run_index.locks(agent.id)


def _stored_forms(agent: Record, id: str, path: str) -> set[str]:
    """An id as it was sent, and as redaction leaves it."""
    forms = {id}
    if agent.redaction_salt:
        forms.add(alias(agent.redaction_salt, id))
    if agent.redaction:
        forms.add(Redactor(agent.redaction).value(id, path))
    return set(map(stored_id, forms))


def _delete_feedback(connection: Connection, agent: Record, which: ColumnElement[bool]) -> int:
    return connection.execute(delete(feedback).filter_by(agent_id=agent.id).where(which)).rowcount
