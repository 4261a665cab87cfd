"""One case with its history, and its comments."""

import time
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import TypeVar

from sqlalchemy import Connection, Table, insert, select, update

from evalkit.domain import jsontext, review
from evalkit.domain.case_diffs import content_diff
from evalkit.domain.errors import Forbidden, Invalid, NotFound
from evalkit.rpc.v1 import review_pb2 as pb
from evalkit.services import access, case_writes, cases
from evalkit.services.callers import Caller
from evalkit.services.case_results import past_results
from evalkit.services.datasets import CHANGELOG, listed_cases, summary
from evalkit.services.review import find_reviewed
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.datasets import case_versions, comments, dataset_versions, review_events

M = TypeVar("M", pb.Comment, pb.ReviewEvent)


class CaseService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get_case(self, request: pb.GetCaseRequest, caller: Caller) -> pb.CasePage:
        case_id = request.case_id
        with self._database.snapshot() as connection:
            dataset = cases.find_dataset(connection, caller, request.dataset)
            owner = dataset.base_id or dataset.id
            versions = _versions(connection, dataset, case_id)
            events = _rows(connection, review_events, owner, case_id)
            page = pb.CasePage(
                dataset=summary(connection, dataset),
                versions=map(_version_message, versions),
                changelog=_changelog(connection, versions),
                events=[_fields(pb.ReviewEvent, row) for row in events],
                comments=[
                    _fields(pb.Comment, r) for r in _rows(connection, comments, owner, case_id)
                ],
                overlays=_overlays(connection, dataset, case_id),
            )
            if head := cases.heads(connection, owner, [case_id]).get(case_id):
                page.case.CopyFrom(listed_cases(connection, dataset, [head], with_content=True)[0])
        approvals = [event.hash for event in events if event.state == review.APPROVED]
        if approvals:
            approved = next(row for row in reversed(versions) if row.hash == approvals[-1])
            page.approved_version, page.diff = approved.number, _diff(approved, versions[-1])
        return page

    def list_case_results(
        self, request: pb.GetCaseRequest, caller: Caller
    ) -> pb.ListCaseResultsResponse:
        with self._database.snapshot() as connection:
            dataset = cases.find_dataset(connection, caller, request.dataset)
            found = past_results(connection, caller, dataset.base_id or dataset.id, request.case_id)
        return pb.ListCaseResultsResponse(experiments=found)

    def add_comment(self, request: pb.AddCommentRequest, caller: Caller) -> pb.Comment:
        if not request.text.strip():
            raise Invalid("the comment is empty")
        with self._database.write() as connection:
            dataset = find_reviewed(connection, caller, request.dataset)
            statement = insert(comments).values(
                dataset_id=dataset.id,
                case_id=request.case_id,
                version=_versions(connection, dataset, request.case_id)[-1].number,
                author=caller.username,
                text=case_writes.check_text(request.text, "a comment"),
                created_at=time.time_ns(),
            )
            return _fields(pb.Comment, connection.execute(statement.returning(comments)).one())

    def resolve_comment(self, request: pb.ResolveCommentRequest, caller: Caller) -> pb.Comment:
        with self._database.write() as connection:
            dataset = find_reviewed(connection, caller, request.dataset)
            this = {"dataset_id": dataset.id, "case_id": request.case_id, "id": request.id}
            query = select(comments).filter_by(**this).with_for_update()
            if (comment := connection.execute(query).first()) is None:
                raise NotFound(
                    f'"{request.case_id}" has no comment {request.id}; see `evalkit review show`'
                )
            workspace = access.find_workspace(connection, caller, dataset.workspace)
            roles = access.roles_in(connection, caller, workspace)
            if comment.author != caller.username and access.REVIEWER not in roles:
                raise Forbidden("only a comment's author or a reviewer may resolve it")
            if comment.resolved_at is None:
                resolved = {"resolved_by": caller.username, "resolved_at": time.time_ns()}
                statement = update(comments).filter_by(**this).values(resolved)
                comment = connection.execute(statement.returning(comments)).one()
            return _fields(pb.Comment, comment)


def _rows(connection: Connection, table: Table, dataset_id: int, case_id: str) -> Sequence[Record]:
    query = select(table).filter_by(dataset_id=dataset_id, case_id=case_id).order_by(table.c.id)
    return connection.execute(query).all()


def _versions(connection: Connection, dataset: Record, case_id: str) -> Sequence[Record]:
    versions = _rows(connection, case_versions, dataset.base_id or dataset.id, case_id)
    if not versions:
        raise cases.no_case(connection, dataset, case_id)
    return versions


def _fields(message: type[M], row: Record) -> M:
    """A message whose fields are all columns of the row."""
    return message(**{name: row._mapping[name] for name in message.DESCRIPTOR.fields_by_name})


def _version_message(row: Record) -> pb.CaseHistoryVersion:
    return pb.CaseHistoryVersion(
        version=row.number,
        version_id=row.id,
        hash=row.hash,
        tags=jsontext.loads(row.tags),
        timeout=row.timeout,
        content=row.content,
    )


def _changelog(connection: Connection, versions: Sequence[Record]) -> Iterator[pb.CaseChange]:
    steps, action = [], "added"
    for row, following in zip_longest(versions, versions[1:]):
        steps.append((action, row.number, row.added_in))
        if following and following.added_in == row.ended_in:
            action = "relabelled" if following.hash == row.hash else "edited"
        elif row.ended_in:
            steps.append(("pruned", row.number, row.ended_in))
            action = "added"
    query = CHANGELOG.where(dataset_versions.c.dataset_id == versions[0].dataset_id)
    changes = {
        row.version: row._asdict()
        for some in cases.batches(step[2] for step in steps)
        for row in connection.execute(query.where(dataset_versions.c.version.in_(some)))
    }
    for action, number, change in steps:
        yield pb.CaseChange(action=action, version=number, dataset_version=changes[change])


def _overlays(connection: Connection, dataset: Record, case_id: str) -> Iterator[pb.OverlayEntry]:
    base_id = dataset.base_id or dataset.id
    entries = cases.overlay_entries(connection, base_id, [case_id]).get(case_id, {})
    stored = cases.stored_cases(connection, [entry.id for entry in entries.values()])
    for name, entry in sorted(entries.items()):
        yield pb.OverlayEntry(
            dataset=f"{name}@{dataset.workspace}",
            hash=entry.hash,
            evaluators=jsontext.dumps(stored[entry.id].evaluators),
        )


def _diff(approved: Record, latest: Record) -> str:
    if approved.hash == latest.hash:
        return ""
    names = f"version {approved.number} (approved)", f"version {latest.number}"
    return content_diff(jsontext.loads(approved.content), jsontext.loads(latest.content), *names)
