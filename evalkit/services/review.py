"""Review decisions, and the queue of cases that wait for one."""

from sqlalchemy import Connection, or_, select

from evalkit.domain import review
from evalkit.domain.errors import Conflict, Invalid
from evalkit.rpc.v1 import review_pb2 as pb
from evalkit.services import access, case_writes, cases, links
from evalkit.services.callers import Caller
from evalkit.services.case_writes import Event
from evalkit.services.datasets import listed_cases
from evalkit.services.promotion import promote
from evalkit.services.workspaces import roles_by_member
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.datasets import case_versions, datasets, review_events
from evalkit.storage.tables.identity import members, promotion_links, workspaces

_QUEUE = (
    select(
        (datasets.c.name + "@" + workspaces.c.name).label("dataset"),
        review_events.c.case_id.label("id"),
        review_events.c.username.label("requested_by"),
        review_events.c.created_at.label("requested_at"),
        *review_events.c["hash", "reviewer", "note"],
    )
    .join_from(workspaces, datasets)
    .join(case_versions)
    .join(review_events, cases.LATEST_EVENT)
    .where(
        cases.CURRENT,
        review_events.c.state == review.REVIEW_REQUESTED,
        workspaces.c.owner_id.is_(None),
        workspaces.c.id.not_in(select(promotion_links.c.target_id)),
    )
    .order_by(review_events.c.id)
)


class ReviewService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def request_review(self, request: pb.ReviewRequest, caller: Caller) -> pb.ReviewResponse:
        return self._decide(request, caller, review.REVIEW_REQUESTED)

    def approve(self, request: pb.ReviewRequest, caller: Caller) -> pb.ReviewResponse:
        return self._decide(request, caller, review.APPROVED)

    def request_changes(self, request: pb.ReviewRequest, caller: Caller) -> pb.ReviewResponse:
        return self._decide(request, caller, review.CHANGES_REQUESTED)

    def list_review_queue(
        self, request: pb.ListReviewQueueRequest, caller: Caller
    ) -> pb.ListReviewQueueResponse:
        query = _QUEUE.where(access.open_to(caller))
        if request.mine:
            reviewer = review_events.c.reviewer
            mine = select(members.c.workspace_id).filter_by(
                user_id=caller.user_id, role=access.REVIEWER
            )
            query = query.where(
                workspaces.c.id.in_(mine), or_(reviewer.is_(None), reviewer == caller.username)
            )
        with self._database.read() as connection:
            if request.workspace:
                workspace = access.find_workspace(connection, caller, request.workspace)
                query = query.where(workspaces.c.id == workspace.id)
            if request.dataset:
                dataset = find_reviewed(connection, caller, request.dataset)
                query = query.where(datasets.c.id == dataset.id)
            rows = connection.execute(query)
            return pb.ListReviewQueueResponse(cases=[row._asdict() for row in rows])

    def _decide(self, request: pb.ReviewRequest, caller: Caller, state: str) -> pb.ReviewResponse:
        note = case_writes.check_text(request.note, "a note")
        with self._database.write(links.lock_for(None)) as connection:
            dataset = find_reviewed(connection, caller, request.dataset)
            link = links.refuse_in_target(connection, dataset.workspace_id, "review them")
            if state != review.REVIEW_REQUESTED:
                access.find_workspace(connection, caller, dataset.workspace, access.REVIEWER)
            reviewer = _asked_reviewer(connection, dataset, request.reviewer, state)
            selection = cases.Selection([case.id for case in request.cases])
            if not selection.case_ids:
                raise Invalid("name at least one case")
            rows = cases.select_heads(connection, dataset, selection)
            _check_seen(connection, dataset, rows, request, state)
            decision = (state, case_writes.DECISION, caller.username, reviewer, note)
            events = [Event(row.case_id, row.hash, *decision) for row in rows]
            case_writes.record(self._database, connection, dataset, events)
            reply = pb.ReviewResponse(dataset=access.ref_of(dataset))
            if link and state == review.APPROVED:
                reply.promoted_to = promote(self._database, connection, caller, link, dataset, rows)
            rows = cases.select_heads(connection, dataset, selection)
            reply.cases.extend(listed_cases(connection, dataset, rows, with_content=False))
            return reply


def find_reviewed(connection: Connection, caller: Caller, ref: str) -> Record:
    """A dataset whose cases have review states and comments of their own."""
    dataset = cases.find_dataset(connection, caller, ref)
    cases.require_shared(dataset)
    if dataset.base:
        raise Conflict(
            f'"{access.ref_of(dataset)}" is an overlay, which is reviewed with its base; '
            f'use "{dataset.base}@{dataset.workspace}"'
        )
    return dataset


def _asked_reviewer(connection: Connection, dataset: Record, name: str, state: str) -> str | None:
    if not name:
        return None
    if state != review.REVIEW_REQUESTED:
        raise Invalid("only a request for review names a reviewer")
    if access.REVIEWER not in roles_by_member(connection, dataset.workspace_id).get(name, ()):
        raise Invalid(
            f'"{name}" is not a reviewer in "{dataset.workspace}"; see '
            f"`evalkit workspaces members list {dataset.workspace} --role reviewer`"
        )
    return name


def _check_seen(
    connection: Connection,
    dataset: Record,
    rows: list[Record],
    request: pb.ReviewRequest,
    state: str,
) -> None:
    hashes = {row.case_id: row.hash for row in rows}
    entries = cases.overlay_entries(connection, dataset.id, hashes)
    for case in request.cases:
        if not case.review_hash and state != review.REVIEW_REQUESTED:
            raise Invalid(f'give the review_hash of "{case.id}", to name the content that you saw')
        current = review.review_hash(hashes[case.id], cases.hashes_of(entries, case.id))
        if case.review_hash not in ("", current):
            raise Conflict(review.stale_message(access.ref_of(dataset), case.id))
