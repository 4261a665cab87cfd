"""Remote evaluators: named endpoints that serve the Custom Evaluator API."""

import time
from typing import Any

from sqlalchemy import Connection, select, update

from evalkit.domain.errors import Conflict, Invalid, NotFound
from evalkit.domain.names import Ref, check_name
from evalkit.evaluators.config import check_evaluators
from evalkit.rpc.v1 import remote_evaluators_pb2 as pb
from evalkit.services import access
from evalkit.services.agents import checked_url, stored_key
from evalkit.services.callers import Caller
from evalkit.services.keys import Keys
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.agents import remote_evaluators
from evalkit.storage.tables.identity import workspaces

_EVALUATORS = select(
    remote_evaluators, workspaces.c.name.label("workspace"), workspaces.c.owner_id
).join(workspaces)
_ACTIVE = remote_evaluators.c.archived_at.is_(None)


class RemoteEvaluatorService:
    def __init__(self, database: Database, keys: Keys) -> None:
        self._database = database
        self._keys = keys

    def create_evaluator(
        self, request: pb.CreateEvaluatorRequest, caller: Caller
    ) -> pb.RemoteEvaluator:
        for _, message in check_evaluators({"custom": check_name(request.name, "evaluator")}):
            raise Invalid(f"{message}; choose another")
        with self._database.write() as connection:
            workspace = access.find_workspace(connection, caller, request.workspace, access.WRITER)
            ref = f"{request.name}@{workspace.name}"
            created = connection.scalar(
                self._database.insert(remote_evaluators)
                .values(
                    workspace_id=workspace.id,
                    name=request.name,
                    endpoint=_endpoint(request.endpoint, caller, workspace.owner_id),
                    api_key=stored_key(self._keys, request.api_key, workspace.owner_id),
                    created_at=time.time_ns(),
                )
                .on_conflict_do_nothing()
                .returning(remote_evaluators.c.id)
            )
            if created is None:
                raise Conflict(
                    f'evaluator "{ref}" already exists; see `evalkit evaluators show {ref}`'
                )
            return _message(_find(connection, caller, ref, access.WRITER))

    def list_evaluators(
        self, request: pb.ListEvaluatorsRequest, caller: Caller
    ) -> pb.ListEvaluatorsResponse:
        query = _EVALUATORS if request.archived else _EVALUATORS.where(_ACTIVE)
        with self._database.read() as connection:
            query = query.where(access.listed_in(connection, caller, request.workspace))
            rows = connection.execute(query.order_by(workspaces.c.name, remote_evaluators.c.name))
            return pb.ListEvaluatorsResponse(evaluators=map(_message, rows))

    def get_evaluator(self, request: pb.EvaluatorRequest, caller: Caller) -> pb.RemoteEvaluator:
        with self._database.read() as connection:
            return _message(_find(connection, caller, request.evaluator, *access.ANY_ROLE))

    def edit_evaluator(
        self, request: pb.EditEvaluatorRequest, caller: Caller
    ) -> pb.RemoteEvaluator:
        with self._database.write() as connection:
            row = _find(connection, caller, request.evaluator, access.WRITER)
            changes: dict[str, Any] = {}
            if request.HasField("endpoint"):
                changes["endpoint"] = _endpoint(request.endpoint, caller, row.owner_id)
            if request.HasField("api_key"):
                changes["api_key"] = stored_key(self._keys, request.api_key, row.owner_id)
            return _changed(connection, row, changes) if changes else _message(row)

    def archive_evaluator(self, request: pb.EvaluatorRequest, caller: Caller) -> pb.RemoteEvaluator:
        with self._database.write() as connection:
            row = _find(connection, caller, request.evaluator, access.WRITER)
            return _changed(connection, row, {"archived_at": row.archived_at or time.time_ns()})

    def restore_evaluator(self, request: pb.EvaluatorRequest, caller: Caller) -> pb.RemoteEvaluator:
        with self._database.write() as connection:
            row = _find(connection, caller, request.evaluator, access.WRITER)
            return _changed(connection, row, {"archived_at": None})


def active_evaluators(connection: Connection, workspace_id: int) -> dict[str, Record]:
    """By name, those that a run in this workspace scores with. `Keys` decrypts `api_key`."""
    query = _EVALUATORS.where(workspaces.c.id == workspace_id, _ACTIVE)
    return {row.name: row for row in connection.execute(query)}


def _find(connection: Connection, caller: Caller, ref: str, *roles: str) -> Record:
    name, workspace_name = parsed = Ref.parse(ref, caller.username)
    workspace = access.find_workspace(connection, caller, workspace_name, *roles)
    query = _EVALUATORS.where(workspaces.c.id == workspace.id, remote_evaluators.c.name == name)
    if (row := connection.execute(query).first()) is None:
        raise NotFound(f'there is no evaluator "{parsed}"; see `evalkit evaluators list`')
    return row


def _endpoint(url: str, caller: Caller, owner_id: int | None) -> str:
    if (checked := checked_url(url, caller, owner_id)) is None:
        raise Invalid("a remote evaluator needs an endpoint, like https://checks.internal/evaluate")
    return checked


def _changed(connection: Connection, row: Record, changes: dict[str, Any]) -> pb.RemoteEvaluator:
    this = remote_evaluators.c.id == row.id
    connection.execute(update(remote_evaluators).where(this).values(changes))
    return _message(connection.execute(_EVALUATORS.where(this)).one())


def _message(row: Record) -> pb.RemoteEvaluator:
    return pb.RemoteEvaluator(
        ref=access.ref_of(row),
        name=row.name,
        workspace=row.workspace,
        endpoint=row.endpoint,
        has_api_key=row.api_key is not None,
        created_at=row.created_at,
        archived_at=row.archived_at,
    )
