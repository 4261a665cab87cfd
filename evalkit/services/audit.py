"""The audit log. Calls are recorded here and not by each service, so that none is forgotten."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from google.protobuf.descriptor import FieldDescriptor, MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from sqlalchemy import Connection, insert, select, update

from evalkit.domain import jsontext
from evalkit.domain.errors import EvalkitError, Invalid, Unavailable
from evalkit.domain.jsontext import Json
from evalkit.rpc.catalog import access_of, handler_name, route_of
from evalkit.rpc.v1 import admin_pb2 as pb
from evalkit.rpc.v1.options_pb2 import ACCESS_ADMIN, ACCESS_UNSPECIFIED
from evalkit.services.callers import SERVER, Caller
from evalkit.storage.database import Database
from evalkit.storage.tables.audit import audit_events

ALSO_AUDITED = {
    "AgentService",
    "CaseService",
    "DataPolicyService",
    "ErasureService",
    "RemoteEvaluatorService",
    "ReviewService",
    "RuleService",
    "TokenService",
    "UserService",
    "ClearVerdicts",
    "PushMapping",
    "SyncDatasets",
}
"""Services and calls whose changes are recorded, beside every change that only admins may make."""

DONE, REFUSED, UNKNOWN = "done", "refused", "unknown"

_SECRET_FIELD = re.compile(r"password|secret|token|key$|headers|patterns|end_user")
_SECRET_TEXT = re.compile(r"ek_[\w-]{43}|(?<=://)[^/\s]*@")
_HIDDEN = "[hidden]"
_MAX_TEXT, _MAX_ITEMS, _MAX_DEPTH = 500, 1000, 2
_MAX_PAGE = 1000


class AuditService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def list_audit_events(
        self, request: pb.ListAuditEventsRequest, caller: Caller
    ) -> pb.ListAuditEventsResponse:
        limit = request.limit if request.HasField("limit") else 100
        if not 0 < limit <= _MAX_PAGE:
            raise Invalid(f"limit must be from 1 to {_MAX_PAGE:,}")
        event = audit_events.c
        filters = {
            "username": event.username == request.username,
            "action": event.action == request.action,
            "since": event.at >= request.since,
            "until": event.at < request.until,
            "before": event.id < request.before,
        }
        given = [filters[field.name] for field, _ in request.ListFields() if field.name in filters]
        query = select(audit_events).where(*given).order_by(event.id.desc()).limit(limit + 1)
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        return pb.ListAuditEventsResponse(
            events=[pb.AuditEvent(**row._asdict()) for row in rows[:limit]],
            next_before=rows[limit - 1].id if len(rows) > limit else None,
        )


def is_audited(method: MethodDescriptor) -> bool:
    if route_of(method).WhichOneof("method") in (None, "get"):
        return False
    named = not ALSO_AUDITED.isdisjoint((method.name, method.containing_service.name))
    return access_of(method) == ACCESS_ADMIN or (named and access_of(method) == ACCESS_UNSPECIFIED)


def audit_calls(database: Database, descriptor: ServiceDescriptor, service: object) -> None:
    """Make the service record those of its calls that are audited."""
    for name in map(handler_name, filter(is_audited, descriptor.methods)):
        setattr(service, name, _recording(database, name, getattr(service, name)))


def record(
    connection: Connection, username: str, action: str, details: Json, outcome: str = DONE
) -> int:
    row = {"username": username, "action": action, "outcome": outcome}
    statement = insert(audit_events).values(at=time.time_ns(), details=jsontext.dumps(details))
    event_id: int = connection.execute(statement.returning(audit_events.c.id), row).scalar_one()
    return event_id


def _recording(
    database: Database, action: str, serve: Callable[[Any, Caller], Any]
) -> Callable[[Any, Caller], Any]:
    def settle(event_id: int, **changes: Any) -> None:
        with suppress(Unavailable), database.write() as connection:
            connection.execute(update(audit_events).filter_by(id=event_id).values(changes))

    def recorded(request: Any, caller: Caller) -> Any:
        # Every run syncs its cases, and the changelog names the caller unless there is an actor.
        if caller is SERVER or (action == "sync_datasets" and not request.actor):
            return serve(request, caller)
        # Written first, so that no crash leaves an action without a record.
        with database.write() as connection:
            event_id = record(connection, caller.username, action, _details(request), UNKNOWN)
        try:
            reply = serve(request, caller)
        except EvalkitError as error:
            if error.status < 500:
                # It may have been refused for a secret in the wrong field.
                settle(event_id, outcome=REFUSED, details=None)
            raise
        settle(event_id, outcome=DONE)
        return reply

    return recorded


def _details(message: Message, depth: int = 1) -> Json:
    """Documents, which are carried as bytes, are named but left out."""
    details: Json = {}
    for field, value in message.ListFields():
        if _SECRET_FIELD.search(field.name) or field.type == FieldDescriptor.TYPE_BYTES:
            details[field.name] = _HIDDEN
        elif field.message_type and depth == _MAX_DEPTH:
            details[field.name] = len(value) if field.is_repeated else _HIDDEN
        elif field.message_type and field.message_type.GetOptions().map_entry:
            details[field.name] = {key: _shown(value[key], depth) for key in sorted(value)}
        elif field.is_repeated:
            details[field.name] = [_shown(item, depth) for item in value[:_MAX_ITEMS]]
        else:
            details[field.name] = _shown(value, depth)
    return details


def _shown(value: Any, depth: int) -> Any:
    if isinstance(value, Message):
        return _details(value, depth + 1)
    if not isinstance(value, str):
        return value
    # A URL's query may hold a key.
    text = value.partition("?")[0] if value.startswith(("http://", "https://")) else value
    return _SECRET_TEXT.sub(_HIDDEN, text[: 2 * _MAX_TEXT])[:_MAX_TEXT]
