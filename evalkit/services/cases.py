"""Finds datasets and reads their cases. Call these inside `snapshot()` or `write()`."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Connection, Select, func, select

from evalkit.domain import jsontext, review
from evalkit.domain.cases import Case
from evalkit.domain.errors import Conflict, NotFound
from evalkit.domain.names import Ref, suggestion
from evalkit.services import access
from evalkit.services.callers import Caller
from evalkit.storage.database import MAX_KEYS, Record
from evalkit.storage.tables.datasets import case_versions, datasets, review_events
from evalkit.storage.tables.identity import workspaces

T = TypeVar("T")

_bases = datasets.alias("bases")
DATASETS = (
    select(
        datasets,
        workspaces.c.name.label("workspace"),
        workspaces.c.owner_id,
        _bases.c.name.label("base"),
    )
    .join_from(datasets, workspaces)
    .outerjoin(_bases, datasets.c.base_id == _bases.c.id)
)

CURRENT = case_versions.c.ended_in.is_(None)
_events = review_events.alias("events")
LATEST_EVENT = review_events.c.id == (
    select(func.max(_events.c.id))
    .where(
        _events.c.dataset_id == case_versions.c.dataset_id,
        _events.c.case_id == case_versions.c.case_id,
        _events.c.hash == case_versions.c.hash,
    )
    .correlate(case_versions)
    .scalar_subquery()
)
"""Joins a case version to the event that decides its review state."""

_HEADS = select(
    *(column for column in case_versions.c if column.name != "content"),
    func.coalesce(review_events.c.state, review.UNREVIEWED).label("state"),
    review_events.c.username.label("decided_by"),
    review_events.c.reviewer,
    review_events.c.note,
    review_events.c.created_at.label("decided_at"),
).outerjoin_from(case_versions, review_events, LATEST_EVENT)


@dataclass(frozen=True)
class Selection:
    """A case must meet every part that is given."""

    case_ids: Sequence[str] = ()
    split: str = ""
    state: str = ""
    tags: Sequence[str] = ()


@dataclass(frozen=True)
class CaseVersion:
    """`version_id` and `overlay_version_id` together pin `case` for ever."""

    version_id: int
    overlay_version_id: int | None
    number: int
    case: Case
    state: str | None
    """None in a personal workspace."""


def find_dataset(connection: Connection, caller: Caller, ref: str, *roles: str) -> Record:
    """A row of `DATASETS`. Every user may read a shared one, unless `roles` asks for more."""
    name, workspace_name = parsed = Ref.parse(ref, caller.username)
    workspace = access.find_workspace(connection, caller, workspace_name, *roles)
    if dataset := dataset_named(connection, workspace.id, name):
        return dataset
    names = connection.scalars(select(datasets.c.name).filter_by(workspace_id=workspace.id))
    mend = suggestion(name, names) or "; see `evalkit datasets list`, or run `evalkit sync`"
    raise NotFound(f'there is no dataset "{parsed}"{mend}')


def dataset_named(connection: Connection, workspace_id: int, name: str) -> Record | None:
    query = DATASETS.where(datasets.c.workspace_id == workspace_id, datasets.c.name == name)
    return connection.execute(query).first()


def resolve_cases(
    connection: Connection, caller: Caller, ref: str, selection: Selection
) -> tuple[Record, list[CaseVersion]]:
    """A dataset, and the current versions of the selected cases in order of id."""
    dataset = find_dataset(connection, caller, ref)
    return dataset, load_versions(connection, dataset, select_heads(connection, dataset, selection))


def heads(
    connection: Connection, dataset_id: int, case_ids: Collection[str] | None = None
) -> dict[str, Record]:
    """By case id: each current version, without its content, and with its review state."""
    query = _HEADS.where(case_versions.c.dataset_id == dataset_id, CURRENT)
    return {row.case_id: row for row in rows_of_cases(connection, query, case_ids)}


def rows_of_cases(
    connection: Connection, query: Select[*tuple[Any, ...]], case_ids: Collection[str] | None
) -> Iterator[Record]:
    """The rows of a query on `case_versions`, for some cases or with None for all."""
    if case_ids is None:
        yield from connection.execute(query).all()
    for some in batches(case_ids or ()):
        yield from connection.execute(query.where(case_versions.c.case_id.in_(some))).all()


def batches(keys: Iterable[T]) -> Iterator[list[T]]:
    listed = list(keys)
    return (listed[start : start + MAX_KEYS] for start in range(0, len(listed), MAX_KEYS))


def select_heads(connection: Connection, dataset: Record, selection: Selection) -> list[Record]:
    """An unknown id or split is refused, since it would silently shrink a run."""
    ref, owner = access.ref_of(dataset), dataset.base_id or dataset.id
    found = heads(connection, owner, set(selection.case_ids) or None)
    for case_id in selection.case_ids:
        if case_id not in found:
            raise no_case(connection, dataset, case_id)
    rows = [found[case_id] for case_id in sorted(found)]
    if split := selection.split.strip("/"):
        in_split = _tagged(rows, split.split("/"))
        if rows and not in_split:
            tags = {tag for row in rows for tag in jsontext.loads(row.tags)}
            mend = suggestion(split, tags) or f"; see the tags in `evalkit datasets list {ref}`"
            which = "selected case" if selection.case_ids else "case"
            raise NotFound(f'no {which} of "{ref}" is in the split "{split}"{mend}')
        rows = in_split
    if selection.state:
        state = review.parse_state(selection.state)
        require_shared(dataset)
        rows = [row for row in rows if row.state == state]
    return _tagged(rows, selection.tags) if selection.tags else rows


def _tagged(rows: list[Record], tags: Sequence[str]) -> list[Record]:
    wanted = set(tags)
    return [row for row in rows if wanted.issubset(jsontext.loads(row.tags))]


def no_case(connection: Connection, dataset: Record, case_id: str) -> NotFound:
    ref = access.ref_of(dataset)
    known = heads(connection, dataset.base_id or dataset.id)
    mend = suggestion(case_id, known) or f"; see `evalkit datasets list {ref}`"
    return NotFound(f'there is no case "{case_id}" in "{ref}"{mend}')


def require_shared(dataset: Record) -> None:
    if dataset.owner_id is not None:
        raise Conflict(
            f'"{access.ref_of(dataset)}" is in a personal workspace, where cases have no review '
            "state; sync it to a shared one with `evalkit sync --workspace NAME`"
        )


def load_versions(
    connection: Connection, dataset: Record, rows: Sequence[Record]
) -> list[CaseVersion]:
    """Adds the content to rows from `select_heads`, with the entries of an overlay applied."""
    entries = heads(connection, dataset.id) if dataset.base_id else {}
    pins = [(row.id, entry.id if (entry := entries.get(row.case_id)) else None) for row in rows]
    shared = dataset.owner_id is None
    return [
        CaseVersion(*pin, row.number, case, row.state if shared else None)
        for row, pin, case in zip(rows, pins, pinned_cases(connection, pins), strict=True)
    ]


def pinned_cases(connection: Connection, pins: Sequence[tuple[int, int | None]]) -> list[Case]:
    """The case for each `(version_id, overlay_version_id)`, even if it has since changed."""
    stored = stored_cases(connection, {id for pin in pins for id in pin if id is not None})
    return [
        stored[id] if overlay is None else stored[id].overlaid(stored[overlay].evaluators)
        for id, overlay in pins
    ]


def stored_cases(connection: Connection, version_ids: Iterable[int]) -> dict[int, Case]:
    columns = case_versions.c["id", "case_id", "content", "tags", "timeout"]
    loads = jsontext.loads
    return {
        id: Case.from_content(case_id, loads(content), loads(tags), timeout)
        for some in batches(version_ids)
        for id, case_id, content, tags, timeout in connection.execute(
            select(*columns).where(case_versions.c.id.in_(some))
        ).all()
    }


def overlay_entries(
    connection: Connection, base_id: int, case_ids: Collection[str] | None = None
) -> dict[str, dict[str, Record]]:
    """By case id and then overlay name, the `id` and `hash` of each overlay's current entry."""
    query = (
        select(*case_versions.c["id", "case_id", "hash", "number"], datasets.c.name)
        .join_from(datasets, case_versions)
        .where(datasets.c.base_id == base_id, CURRENT)
    )
    entries: dict[str, dict[str, Record]] = {}
    for row in rows_of_cases(connection, query, case_ids):
        entries.setdefault(row.case_id, {})[row.name] = row
    return entries


def hashes_of(entries: dict[str, dict[str, Record]], case_id: str) -> dict[str, str]:
    """One case's part of `overlay_entries`, as hashes."""
    return {name: entry.hash for name, entry in entries.get(case_id, {}).items()}
