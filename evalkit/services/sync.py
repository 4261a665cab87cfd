"""Sync and lint."""

from collections.abc import Iterator

from sqlalchemy import Connection, select, update

from evalkit.datasets.rules import label_fault
from evalkit.domain import review
from evalkit.domain.errors import Conflict, Forbidden, Invalid
from evalkit.evaluators.config import custom_names
from evalkit.rpc.v1 import datasets_pb2 as pb
from evalkit.services import access, case_writes, cases, fixture_access, links
from evalkit.services.callers import Caller
from evalkit.services.case_writes import Author, Event
from evalkit.services.sync_plan import Plan, make_plans
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.agents import remote_evaluators
from evalkit.storage.tables.datasets import datasets, review_events


class SyncService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def sync_datasets(
        self, request: pb.SyncDatasetsRequest, caller: Caller
    ) -> pb.SyncDatasetsResponse:
        author = _author(request.actor, caller)
        # Checking takes most of the time, so it is done before the lock is taken.
        with self._database.snapshot() as connection:
            workspace = _open_workspace(connection, caller, request.workspace)
            seen = _state_of(connection, workspace)
            plans = _accepted_plans(connection, workspace, request)
            if request.dry_run or not any(map(_changes_anything, plans)):
                reports = [_report(connection, workspace, plan, author)[0] for plan in plans]
                return pb.SyncDatasetsResponse(datasets=reports)
        with self._database.write(links.lock_for(workspace.owner_id)) as connection:
            _open_workspace(connection, caller, request.workspace)
            if _state_of(connection, workspace) != seen:
                plans = _accepted_plans(connection, workspace, request)
            used = {f.sha256: f.key for p in plans for case in p.written for f in case.fixtures}
            fixture_access.share(self._database, connection, caller, used, workspace.id)
            reports = [self._apply(connection, workspace, plan, author) for plan in plans]
            return pb.SyncDatasetsResponse(datasets=reports)

    def lint_datasets(
        self, request: pb.LintDatasetsRequest, caller: Caller
    ) -> pb.LintDatasetsResponse:
        with self._database.snapshot() as connection:
            workspace = access.find_workspace(connection, caller, request.workspace)
            plans = make_plans(connection, workspace, request.datasets)
            sound = [plan for plan in plans if not plan.problems]
            return pb.LintDatasetsResponse(
                problems=[problem for plan in plans for problem in plan.problems],
                warnings=_unregistered_evaluators(connection, workspace, sound),
            )

    def _apply(
        self, connection: Connection, workspace: Record, plan: Plan, author: Author
    ) -> pb.DatasetChanges:
        report, carried = _report(connection, workspace, plan, author)
        upload = plan.upload
        base = cases.dataset_named(connection, workspace.id, upload.extends)
        dataset = plan.existing or case_writes.add_dataset(connection, workspace.id, plan.name, "")
        settings = update(datasets).filter_by(id=dataset.id).values(base_id=base and base.id)
        if upload.HasField("description"):
            settings = settings.values(description=upload.description)
        connection.execute(settings)
        case_writes.apply(self._database, connection, dataset, plan.changes, author)
        case_writes.record(self._database, connection, dataset, carried)
        return report


def _author(actor: str, caller: Caller) -> Author:
    if actor and not caller.admin and caller.workspace_id is None:
        raise Forbidden(
            "only an admin or a service token may name another author; leave out --actor"
        )
    if actor and (fault := label_fault(actor, "the actor")):
        raise Invalid(fault)
    return Author(caller.user_id, actor or caller.username)


def _open_workspace(connection: Connection, caller: Caller, name: str) -> Record:
    # The link comes first, since asking for the role would not help.
    links.refuse_in_target(connection, access.find_workspace(connection, caller, name).id, "sync")
    return access.find_workspace(connection, caller, name, access.WRITER)


def _state_of(connection: Connection, workspace: Record) -> set[Record]:
    """Changes whenever anything that a plan rests on does."""
    return set(connection.execute(select(datasets).filter_by(workspace_id=workspace.id)))


def _accepted_plans(
    connection: Connection, workspace: Record, request: pb.SyncDatasetsRequest
) -> list[Plan]:
    plans = make_plans(connection, workspace, request.datasets)
    if problems := [problem for plan in plans for problem in plan.problems]:
        first = problems[0]
        where = f'case "{first.case_id}" of ' if first.HasField("case_id") else ""
        more = f" (and {len(problems) - 1} more, which lint lists)" if problems[1:] else ""
        raise Invalid(f'{where}"{first.dataset}": {first.message}{more}')
    for plan in plans:
        if plan.changes.pruned and not plan.cases and not request.allow_empty:
            raise Conflict(
                f'this would remove all {len(plan.current)} cases of "{plan.name}@'
                f'{workspace.name}"; if you mean that, run `evalkit sync` with --allow-empty'
            )
    return plans


def _changes_anything(plan: Plan) -> bool:
    upload, existing = plan.upload, plan.existing
    return bool(
        existing is None
        or plan.written
        or plan.changes.pruned
        or upload.extends != (existing.base or "")
        or (upload.HasField("description") and upload.description != existing.description)
    )


def _report(
    connection: Connection, workspace: Record, plan: Plan, author: Author
) -> tuple[pb.DatasetChanges, list[Event]]:
    changes, existing = plan.changes, plan.existing
    carried = list(_carried_over(connection, plan, author)) if workspace.owner_id is None else []
    report = pb.DatasetChanges(
        dataset=f"{plan.name}@{workspace.name}",
        version=(existing.version if existing else 0) + bool(plan.written or changes.pruned),
        created=existing is None,
        added=sorted(case.id for case in changes.added),
        changed=sorted(case.id for case in changes.changed),
        pruned=changes.pruned,
        unchanged=len(plan.cases) - len(plan.written),
        carried_over=sorted(event.case_id for event in carried),
    )
    return report, carried


def _carried_over(connection: Connection, plan: Plan, author: Author) -> Iterator[Event]:
    """Content that already has an event, such as a revert to what was approved, keeps it."""
    if plan.existing is None:
        return
    edited = {case.id: case for case in plan.changes.changed}
    # Read afresh: a review event leaves the dataset's version, and so the plan, as it was.
    heads = cases.heads(connection, plan.existing.id, edited)
    waiting = {id: head for id, head in heads.items() if head.state in review.CARRIED_OVER}
    events = select(*review_events.c["case_id", "hash"]).filter_by(dataset_id=plan.existing.id)
    decided = {
        (row.case_id, row.hash)
        for some in cases.batches(waiting)
        for row in connection.execute(events.where(review_events.c.case_id.in_(some)))
    }
    for case_id, head in waiting.items():
        if (case_id, hash := edited[case_id].content_hash()) not in decided:
            reviewer = head.decided_by if head.state == review.CHANGES_REQUESTED else head.reviewer
            state, origin = review.REVIEW_REQUESTED, case_writes.CARRY_OVER
            yield Event(case_id, hash, state, origin, author.actor, reviewer)


def _unregistered_evaluators(
    connection: Connection, workspace: Record, plans: list[Plan]
) -> Iterator[pb.CaseProblem]:
    """Once for each name. It is no error, since an SDK run can bring a Python evaluator."""
    names = select(remote_evaluators.c.name).filter_by(workspace_id=workspace.id, archived_at=None)
    known = set(connection.scalars(names))
    for plan in plans:
        for case in plan.cases:
            for name in custom_names(case.evaluators):
                if name not in known:
                    known.add(name)
                    message = (
                        f'"{workspace.name}" has no remote evaluator "{name}"; unless it is a '
                        f"Python one, run `evalkit evaluators create {name} --endpoint URL`"
                    )
                    yield plan.problem(case.id, ("evaluators", "custom"), message)
