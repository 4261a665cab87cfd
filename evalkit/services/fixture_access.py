"""Who may read a fixture's bytes. Knowing their hash is never enough."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, select

from evalkit.domain.errors import Conflict
from evalkit.services import access, cases
from evalkit.services.callers import Caller
from evalkit.storage.database import Database
from evalkit.storage.tables.datasets import fixtures
from evalkit.storage.tables.identity import workspaces


def readable_sizes(connection: Connection, caller: Caller, hashes: Iterable[str]) -> dict[str, int]:
    """The size of each of these that the server holds and the caller may read."""
    query = select(fixtures.c.sha256, fixtures.c.size)
    if not caller.admin:
        query = query.join(workspaces).where(access.open_to(caller))
    return {
        sha256: size
        for some in cases.batches(hashes)
        for sha256, size in connection.execute(query.where(fixtures.c.sha256.in_(some)))
    }


def grant(
    database: Database, connection: Connection, sizes: Mapping[str, int], workspace_id: int
) -> None:
    rows = [{"sha256": h, "size": size, "workspace_id": workspace_id} for h, size in sizes.items()]
    if rows:
        connection.execute(database.insert(fixtures).on_conflict_do_nothing(), rows)


def share(
    database: Database,
    connection: Connection,
    caller: Caller,
    keys: Mapping[str, str],
    workspace_id: int,
) -> None:
    """Open fixtures, given as keys by hash, to the readers of a workspace."""
    sizes = readable_sizes(connection, caller, keys)
    for sha256 in keys.keys() - sizes.keys():
        raise Conflict(
            f'the fixture "{keys[sha256]}" has not been uploaded; '
            f"send its bytes with PUT /api/fixtures/sha256/{sha256}"
        )
    grant(database, connection, sizes, workspace_id)
