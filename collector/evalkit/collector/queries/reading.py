"""Loads sessions' spans for reading."""

from collections.abc import Sequence

from evalkit.collector.mapping.engine import Mapping
from evalkit.collector.store import Store
from evalkit.collector.trajectory.session import ReadTrace, Session


class SessionLoader:
    """For use within one snapshot of the database. Ids are as `stored_id` gives them."""

    def __init__(self, store: Store, session_ids: Sequence[str]) -> None:
        self._store = store
        self._traces: dict[str, list[bytes]] = {name: [] for name in session_ids}
        self._spans = dict.fromkeys(session_ids, 0)
        self._bare: set[bytes] = set()
        for trace_id, name, spans, bare in store.shares_of_sessions(self._traces):
            self._traces[name].append(trace_id)
            self._spans[name] += spans
            if bare:
                self._bare.add(trace_id)

    def trace_ids(self, session_ids: Sequence[str]) -> set[bytes]:
        return {trace_id for name in session_ids for trace_id in self._traces[name]}

    def span_count(self, session_ids: Sequence[str]) -> int:
        return sum(self._spans[name] for name in set(session_ids))

    def load(self, groups: Sequence[list[str]], mapping: Mapping) -> list[Session]:
        """The sessions of each group, read as one."""
        wanted = [self.trace_ids(group) for group in groups]
        contents = self._store.contents(set().union(*wanted))
        traces = {each.trace_id: ReadTrace(each, mapping) for each in contents}
        return [
            Session.among([traces[i] for i in ids if i in traces], group, self._bare, mapping)
            for group, ids in zip(groups, wanted, strict=True)
        ]
