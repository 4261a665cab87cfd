"""Loads sessions' spans for reading."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from evalkit.collector.chunks import unpack
from evalkit.collector.mapping.engine import Mapping
from evalkit.collector.queries.remembered import fingerprint, remembered
from evalkit.collector.store import Store
from evalkit.collector.trajectory.builder import build_trajectory
from evalkit.collector.trajectory.session import ReadTrace, Session
from evalkit.domain import jsontext
from evalkit.rpc.v1.sessions_pb2 import SessionReading
from evalkit.services.prices import Prices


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

    def read(
        self, groups: Sequence[list[str]], mapping: Mapping, agent_name: str, prices: Prices
    ) -> Iterator[SessionReading]:
        """The trajectory of each group's sessions, read as one, and what evidence it lacks."""
        wanted = [self.trace_ids(group) for group in groups]
        packed = self._store.packed(set().union(*wanted))

        @cache
        def trace(id: bytes) -> ReadTrace:
            return ReadTrace(unpack(id, packed[id]), mapping)

        def build(group: list[str], ids: list[bytes]) -> SessionReading:
            session = Session.among(map(trace, ids), group, self._bare, mapping)
            reading = SessionReading(missing_evidence=session.missing_evidence())
            if session.turns and (trajectory := build_trajectory(session, agent_name, prices)):
                reading.trajectory = jsontext.dumps(trajectory)
            return reading

        for group, its_traces in zip(groups, wanted, strict=True):
            ids = sorted(id for id in its_traces if id in packed)
            spans = fingerprint(packed[id] for id in ids), frozenset(self._bare & its_traces)
            key = (spans, tuple(group), mapping, agent_name, prices)
            yield remembered.read(key, SessionReading, partial(build, group, ids))
