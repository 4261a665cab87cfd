"""Writes new case versions and review events, for a sync or a promotion.

The caller holds `links.lock_for` the workspace.
"""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection, func, insert, select, update

from evalkit.domain import jsontext
from evalkit.domain.cases import Case
from evalkit.domain.errors import Invalid
from evalkit.domain.names import check_name
from evalkit.services import cases
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.datasets import case_versions, dataset_versions, datasets, review_events

MAX_TEXT = 20_000
"""Characters in a description, a comment or a reviewer's note."""

DECISION, CARRY_OVER, PROMOTION = "decision", "carry_over", "promotion"


class Author(NamedTuple):
    user_id: int
    actor: str
    promoted_from: str | None = None


class Event(NamedTuple):
    case_id: str
    hash: str
    state: str
    origin: str
    username: str
    reviewer: str | None = None
    note: str = ""


@dataclass
class Changes:
    added: list[Case] = field(default_factory=list)
    changed: list[Case] = field(default_factory=list)
    pruned: list[str] = field(default_factory=list)


def check_text(text: str, noun: str) -> str:
    if len(text) > MAX_TEXT:
        raise Invalid(f"{noun} may have {MAX_TEXT:,} characters at most")
    return text


def add_dataset(
    connection: Connection,
    workspace_id: int,
    name: str,
    description: str,
    base_id: int | None = None,
) -> Record:
    """Returns its row of `cases.DATASETS`."""
    statement = insert(datasets).values(
        workspace_id=workspace_id,
        name=check_name(name, "dataset"),
        description=check_text(description, "a description"),
        base_id=base_id,
        version=0,
        created_at=time.time_ns(),
    )
    id = connection.scalar(statement.returning(datasets.c.id))
    return connection.execute(cases.DATASETS.where(datasets.c.id == id)).one()


def compare(wanted: Iterable[Case], current: Mapping[str, Record]) -> Changes:
    """New tags or a new time limit make a new version too, with the same hash and review state."""
    changes = Changes()
    for case in wanted:
        if (head := current.get(case.id)) is None:
            changes.added.append(case)
        elif (head.hash, head.tags, head.timeout) != (
            case.content_hash(),
            jsontext.dumps(case.tags),
            case.timeout,
        ):
            changes.changed.append(case)
    return changes


def apply(
    database: Database, connection: Connection, dataset: Record, changes: Changes, author: Author
) -> int:
    """Returns the dataset's version, which is new unless nothing changes."""
    version: int = dataset.version
    written = changes.added + changes.changed
    if not written and not changes.pruned:
        return version
    version += 1
    ours = case_versions.c.dataset_id == dataset.id
    for some in cases.batches([case.id for case in changes.changed] + changes.pruned):
        ended = update(case_versions).where(ours, cases.CURRENT, case_versions.c.case_id.in_(some))
        connection.execute(ended.values(ended_in=version))
    numbers = _last_numbers(connection, dataset, [case.id for case in written])
    rows = [
        {
            "dataset_id": dataset.id,
            "case_id": case.id,
            "number": numbers.get(case.id, 0) + 1,
            "added_in": version,
            "hash": case.content_hash(),
            "timeout": case.timeout,
            "tags": jsontext.dumps(case.tags),
            "fixture_keys": jsontext.dumps([fixture.key for fixture in case.fixtures]),
            "content": jsontext.dumps(case.content()),
        }
        for case in written
    ]
    if rows:
        values = [tuple(row.values()) for row in rows]
        database.insert_rows(connection, case_versions, list(rows[0]), values)
    connection.execute(update(datasets).where(datasets.c.id == dataset.id).values(version=version))
    connection.execute(
        insert(dataset_versions).values(
            dataset_id=dataset.id,
            version=version,
            added=len(changes.added),
            changed=len(changes.changed),
            pruned=len(changes.pruned),
            created_at=time.time_ns(),
            **author._asdict(),
        )
    )
    return version


def record(
    database: Database, connection: Connection, dataset: Record, events: Sequence[Event]
) -> None:
    now = time.time_ns()
    columns = ("dataset_id", "created_at", *Event._fields)
    rows = [(dataset.id, now, *event) for event in events]
    database.insert_rows(connection, review_events, columns, rows)


def _last_numbers(
    connection: Connection, dataset: Record, case_ids: Collection[str]
) -> dict[str, int]:
    """A case that was pruned and comes back goes on counting."""
    query = (
        select(case_versions.c.case_id, func.max(case_versions.c.number).label("last"))
        .filter_by(dataset_id=dataset.id)
        .group_by(case_versions.c.case_id)
    )
    rows = cases.rows_of_cases(connection, query, case_ids) if dataset.version else ()
    return {row.case_id: row.last for row in rows}
