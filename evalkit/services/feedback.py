"""What an application's end users thought of its runs."""

import time

from sqlalchemy import func, select

from evalkit.domain.errors import Invalid, TooLarge
from evalkit.domain.names import stored_id
from evalkit.rpc.v1 import sessions_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Empty
from evalkit.services import access, run_index
from evalkit.services.callers import Caller
from evalkit.services.redaction import Redactor
from evalkit.storage.database import Database
from evalkit.storage.tables.runs import feedback

MAX_COMMENT = 20_000
MAX_KEY = 100
MAX_PIECES = 1000
"""For one session."""

# PostgreSQL indexes 2,700 bytes of the three ids together.
_MAX_USER = 150


class FeedbackService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def send_feedback(self, request: pb.SendFeedbackRequest, caller: Caller) -> Empty:
        """The reply says nothing of the session, since an agent token may read nothing."""
        with self._database.read() as connection:
            agent = access.require_active(access.destination(connection, caller, request.agent))
        if agent.redaction:
            _redact(request, Redactor(agent.redaction))
        _check(request)
        session = {"session_id": stored_id(request.session_id), "agent_id": agent.id}
        key = session | {"user": request.user, "key": request.key}
        given = {
            "rating": request.rating if request.HasField("rating") else None,
            "comment": request.comment,
            "created_at": time.time_ns(),
        }
        insert = self._database.insert(feedback).values(key | given)
        # A comment often follows its rating in a call of its own.
        latest = {name: value for name, value in given.items() if value not in (None, "")}
        count = select(func.count()).select_from(feedback).filter_by(**session)
        with self._database.write(run_index.lock_for(agent.id)) as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=list(key), set_=latest))
            if connection.execute(count).scalar_one() > MAX_PIECES:
                raise TooLarge(f"a session takes {MAX_PIECES:,} pieces of feedback at most")
            run_index.sessions_changed(self._database, connection, agent.id, [key["session_id"]])
        return Empty()


def _redact(request: pb.SendFeedbackRequest, redactor: Redactor) -> None:
    # As on spans, so that a redacted id still names its session or user.
    request.session_id = redactor.value(request.session_id, "session.id")
    request.user = redactor.value(request.user, "user.id")
    request.comment = redactor.value(request.comment, "comment")


def _check(request: pb.SendFeedbackRequest) -> None:
    if not request.session_id:
        raise Invalid("feedback needs the session_id that the run's spans carry")
    if not (request.HasField("rating") or request.comment.strip()):
        raise Invalid("feedback needs a rating, a comment or both")
    if not 0 <= request.rating <= 1:
        raise Invalid(
            f"a rating is from 0 to 1, not {request.rating:g}; send thumbs as 0 or 1, "
            "and five stars as (stars - 1) / 4"
        )
    for name, most in (("comment", MAX_COMMENT), ("user", _MAX_USER), ("key", MAX_KEY)):
        if len(getattr(request, name)) > most:
            raise Invalid(f"the feedback's {name} may have {most:,} characters at most")
