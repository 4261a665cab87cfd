"""Writes approved cases, and their overlays, into the promotion target."""

from collections.abc import Sequence

from sqlalchemy import Connection, update

from evalkit.domain import review
from evalkit.domain.errors import Conflict
from evalkit.services import access, case_writes, cases
from evalkit.services.callers import Caller
from evalkit.services.case_writes import Author, Event
from evalkit.services.links import Link
from evalkit.services.sync_plan import is_blank
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.datasets import datasets


def promote(
    database: Database,
    connection: Connection,
    caller: Caller,
    link: Link,
    source: Record,
    approved: Sequence[Record],
) -> str:
    """Call it in the approval's transaction, which a refusal undoes. Returns the target's ref."""
    target = _target(connection, link, source)
    author = Author(caller.user_id, caller.username, link.source)
    ids = [row.case_id for row in approved]
    theirs = cases.heads(connection, target.id, ids)
    held = {(row.case_id, row.hash) for row in theirs.values() if row.state == review.APPROVED}
    fresh = [row for row in approved if (row.case_id, row.hash) not in held]
    contents = cases.stored_cases(connection, [row.id for row in fresh]).values()
    case_writes.apply(database, connection, target, case_writes.compare(contents, theirs), author)
    approval = (review.APPROVED, case_writes.PROMOTION, caller.username)
    events = [Event(row.case_id, row.hash, *approval) for row in fresh]
    case_writes.record(database, connection, target, events)
    for overlay in connection.execute(cases.DATASETS.where(datasets.c.base_id == source.id)).all():
        _refresh_overlay(database, connection, overlay, target, ids, author)
    return access.ref_of(target)


def _target(connection: Connection, link: Link, source: Record) -> Record:
    ref = f"{source.name}@{link.target}"
    target = cases.dataset_named(connection, link.target_id, source.name)
    if target is None:
        raise Conflict(
            f'approving promotes to "{ref}", which does not exist, so nothing was approved; '
            f'a writer of "{link.target}" can run `evalkit datasets create {ref}`'
        )
    if target.base:
        raise Conflict(
            f'"{ref}" is an overlay and cannot take cases, so nothing was approved; '
            f'give the dataset in "{link.source}" another name'
        )
    return target


def _refresh_overlay(
    database: Database,
    connection: Connection,
    overlay: Record,
    base: Record,
    ids: list[str],
    author: Author,
) -> None:
    """Make the target's overlay agree with the source's on these cases, and on no others."""
    entries = cases.heads(connection, overlay.id, ids)
    twin = cases.dataset_named(connection, base.workspace_id, overlay.name)
    if not entries and (twin is None or twin.base_id != base.id):
        return
    if twin is None:
        twin = case_writes.add_dataset(
            connection, base.workspace_id, overlay.name, overlay.description, base.id
        )
    elif twin.base_id != base.id:
        if not is_blank(connection, twin):
            raise Conflict(
                f'"{access.ref_of(twin)}" is not an overlay of "{base.name}", so nothing was '
                f'approved; move the entries of "{access.ref_of(overlay)}" to an overlay of '
                "another name"
            )
        connection.execute(update(datasets).filter_by(id=twin.id).values(base_id=base.id))
    theirs = cases.heads(connection, twin.id, ids)
    contents = cases.stored_cases(connection, [row.id for row in entries.values()]).values()
    changes = case_writes.compare(contents, theirs)
    changes.pruned = sorted(theirs.keys() - entries.keys())
    case_writes.apply(database, connection, twin, changes, author)
