"""Promotion links between shared workspaces, and each case's twin across one."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from evalkit.domain import review, times
from evalkit.domain.errors import Conflict
from evalkit.rpc.v1.datasets_pb2 import Twin
from evalkit.services import cases
from evalkit.storage.database import Record
from evalkit.storage.tables.datasets import case_versions, datasets
from evalkit.storage.tables.identity import promotion_links, workspaces


class Link(NamedTuple):
    source_id: int
    source: str
    target_id: int
    target: str


_sources, _targets = workspaces.alias("sources"), workspaces.alias("targets")
_LINKS = (
    select(_sources.c.id, _sources.c.name, _targets.c.id, _targets.c.name)
    .join_from(promotion_links, _sources, promotion_links.c.source_id == _sources.c.id)
    .join(_targets, promotion_links.c.target_id == _targets.c.id)
)


def lock_for(owner_id: int | None) -> str:
    """Held by every write to the datasets of the workspace that `owner_id` owns.

    Shared workspaces have one between them, since an approval writes two and a link may change.
    """
    return f"datasets of {owner_id}"


def links(connection: Connection) -> dict[int, Link]:
    """Each link, under the id of both of its workspaces."""
    found = [Link(*row) for row in connection.execute(_LINKS)]
    return {id: link for link in found for id in (link.source_id, link.target_id)}


def refuse_in_target(connection: Connection, workspace_id: int, action: str) -> Link | None:
    """The workspace's link as a source, if it has one."""
    link = links(connection).get(workspace_id)
    if link and link.target_id == workspace_id:
        raise Conflict(
            f'"{link.target}" takes cases only by promotion from "{link.source}"; '
            f'{action} in "{link.source}" instead'
        )
    return link


def twins(connection: Connection, dataset: Record, rows: Sequence[Record]) -> dict[str, Twin]:
    """By case id, for rows of `cases.heads`. Empty if the workspace has no link."""
    link = links(connection).get(dataset.workspace_id)
    if link is None or not rows:
        return {}
    in_source = link.source_id == dataset.workspace_id
    other_id, other_name = link[2:] if in_source else link[:2]
    other = cases.dataset_named(connection, other_id, dataset.base or dataset.name)
    ids = [row.case_id for row in rows]
    theirs = cases.heads(connection, other.id, ids) if other else {}
    removed, overlays_differ = set(), set()
    if other:
        pair = (dataset.base_id or dataset.id, other.id)
        overlays_differ = _overlays_differ(connection, *pair[:: 1 if in_source else -1], ids=ids)
        if not in_source:
            ever = select(case_versions.c.case_id).filter_by(dataset_id=other.id)
            gone = [id for id in ids if id not in theirs]
            removed = {row.case_id for row in cases.rows_of_cases(connection, ever, gone)}
    found = {}
    for row in rows:
        twin = theirs.get(row.case_id)
        promoted = twin if in_source else row
        approved = promoted is not None and promoted.state == review.APPROVED
        found[row.case_id] = _labelled(
            Twin(
                dataset=f"{dataset.name}@{other_name}",
                status=_status(row, twin, in_source, row.case_id in removed),
                hash=twin.hash if twin else None,
                approved_at=promoted.decided_at if promoted and approved else None,
                overlays_differ=row.case_id in overlays_differ,
            ),
            other_name,
        )
    return found


def _status(row: Record, twin: Record | None, in_source: bool, removed: bool) -> str:
    if twin and twin.hash == row.hash:
        return review.SAME
    if in_source:
        return review.AHEAD if twin else review.NOT_IN_TARGET
    if twin:
        return review.NEWER_IN_SOURCE
    return review.REMOVED_IN_SOURCE if removed else review.NOT_IN_SOURCE


def _labelled(twin: Twin, workspace: str) -> Twin:
    twin.label = review.TWIN_LABELS[twin.status].format(workspace)
    if twin.status == review.SAME and twin.HasField("approved_at"):
        twin.label += f" · approved {times.to_iso(twin.approved_at)[:10]}"
    if twin.status == review.SAME and twin.overlays_differ:
        twin.label += " · overlays differ"
    return twin


def _overlays_differ(
    connection: Connection, source_id: int, target_id: int, *, ids: list[str]
) -> set[str]:
    """An overlay that only the target has is left alone by promotion, so it is not compared."""
    names = set(connection.scalars(select(datasets.c.name).filter_by(base_id=source_id)))
    if not names:
        return set()
    ours, theirs = (cases.overlay_entries(connection, id, ids) for id in (source_id, target_id))
    return {
        id
        for id in ids
        if cases.hashes_of(ours, id)
        != {name: hash for name, hash in cases.hashes_of(theirs, id).items() if name in names}
    }
