"""Counts refused exports for `traces check`, since most exporters never show a refusal."""

import threading
import time
from contextlib import suppress

from sqlalchemy import Executable

from evalkit.domain.errors import Unavailable
from evalkit.domain.jsontext import storable
from evalkit.storage.database import Database
from evalkit.storage.tables.sessions import refusals

NO_AGENT = 0


class Refusals:
    """Counted in memory and saved now and then, so that a flood of them costs few writes."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._unsaved: dict[tuple[int, str], tuple[int, str, int]] = {}

    def note(self, agent_id: int, cause: str, message: str, count: int = 1) -> None:
        with self._lock:
            before = self._unsaved.get((agent_id, cause), (0,))[0]
            self._unsaved[agent_id, cause] = (before + count, storable(message), time.time_ns())

    def save(self) -> None:
        with self._lock:
            unsaved, self._unsaved = self._unsaved, {}
        if not unsaved:
            return
        with suppress(Unavailable), self._database.write("refusals") as connection:
            while unsaved:
                (agent_id, cause), (count, message, at) = unsaved.popitem()
                connection.execute(counting(self._database, agent_id, cause, count, message, at))
        for (agent_id, cause), (count, message, _) in unsaved.items():
            self.note(agent_id, cause, message, count)


def counting(
    database: Database, agent_id: int, cause: str, count: int, message: str, at: int
) -> Executable:
    latest = {"message": message, "last_at": at}
    statement: Executable = (
        database.insert(refusals)
        .values(agent_id=agent_id, cause=cause, count=count, **latest)
        .on_conflict_do_update(
            index_elements=["agent_id", "cause"],
            set_=latest | {"count": refusals.c["count"] + count},
        )
    )
    return statement
