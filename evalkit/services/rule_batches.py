"""Hands out the runs that wait for a rule, and takes back their scores.

A rule walks its agent's sessions in the order in which they last grew. One scorer at a time holds
its lease, and its cursor moves in the transaction that stores the scores, so each state of a run is
scored once, whichever replica does it and whenever one stops.
"""

import hashlib
import secrets
import time
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Update, bindparam, select, update

from evalkit.domain import jsontext, run_marks
from evalkit.domain.errors import Conflict
from evalkit.domain.scores import judge_usages, scores_from_json
from evalkit.domain.times import SECOND
from evalkit.evaluators.judge import total
from evalkit.rpc.v1 import online_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Empty
from evalkit.services import access, run_index
from evalkit.services.callers import Caller
from evalkit.services.online_scores import OnlineScore, save_online_scores
from evalkit.services.rules import is_judged, over_cap, spent_today, today
from evalkit.storage.database import Database, Record, run_prepared
from evalkit.storage.tables import Time
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.claims import session_claims
from evalkit.storage.tables.rules import rules
from evalkit.storage.tables.sessions import sessions

LEASE = 30 * SECOND
UNKNOWN_COST = 0.01
"""The share of the daily cap that a run takes when the judge's cost is unknown."""

_REST = 30 * SECOND
_MAX_RUNS, _MAX_JUDGED_RUNS = 50, 16
_MAX_SPANS = 200  # The API's requests share the process that reads them, so a batch is brief.
_MAX_PASSED = 1000  # Sessions looked at for one batch, in the sample or not.

_rule, _session, _claim = rules.c, sessions.c, session_claims.c
_NOW = bindparam("now", type_=Time)
_NEXT_GROWTH = (
    select(_session.grew_at)
    .where(_session.agent_id == _rule.agent_id, _session.grew_at > _rule.cursor)
    .order_by(_session.grew_at)
    .limit(1)
    .scalar_subquery()
)
_DUE = (
    select(rules)
    .where(_rule.free_at <= _NOW, _NEXT_GROWTH + _rule.settle <= _NOW)
    .order_by(_rule.free_at)
)
_CLAIMANT = select(_claim.run_id).where(
    _claim.agent_id == _session.agent_id, _claim.session_id == _session.session_id
)
_SETTLED = (
    select(*_session["session_id", "grew_at", "source", "failed", "spans"])
    .add_columns((_session.ended_at - _session.started_at).label("duration"))
    .add_columns(_CLAIMANT.scalar_subquery().label("claimant"))
    .where(_session.agent_id == bindparam("agent"))
    .where(_session.grew_at > bindparam("cursor"), _session.grew_at <= bindparam("until"))
    .order_by(_session.grew_at)
    .limit(_MAX_PASSED)
)


def is_sampled(run_id: str, share: float) -> bool:
    """By its id alone, so a run stays in or out, and a larger sample holds a smaller."""
    return int.from_bytes(hashlib.sha256(run_id.encode()).digest()[:8]) < share * 2**64


class RuleBatchService:
    def __init__(self, database: Database) -> None:
        self._database = database
        key = _session.session_id
        self._stored = select(key).where(run_index.among_keys(database, key))

    def claim_batch(self, request: Empty, caller: Caller) -> pb.ClaimBatchResponse:
        now = time.time_ns()
        with self._database.read() as connection:
            due = run_prepared(connection, _DUE, now=now)
        for rule in due:
            with self._database.read() as connection:
                batch = _batch(connection, rule, now)
            as_read = {"cursor": rule.cursor, "free_at": rule.free_at}
            taking = update(rules).filter_by(agent_id=rule.agent_id, name=rule.name, **as_read)
            with self._database.write() as connection:
                lease = {"lease_key": batch.lease.key, "free_at": time.time_ns() + LEASE}
                if connection.execute(taking.values(lease)).rowcount:
                    return pb.ClaimBatchResponse(batch=batch)
        return pb.ClaimBatchResponse()

    def renew_batch(self, request: pb.RuleLease, caller: Caller) -> Empty:
        with self._database.write() as connection:
            renewal = _leased(request).values(free_at=time.time_ns() + LEASE)
            if not connection.execute(renewal).rowcount:
                raise Conflict("the rule has changed, or another scorer has taken it over")
        return Empty()

    def finish_batch(self, request: pb.FinishBatchRequest, caller: Caller) -> Empty:
        lease, problem = request.lease, jsontext.storable(request.problem)
        scored = [
            OnlineScore(run.run_id, lease.rule, run.spans, scores, run.failed)
            for run in request.runs
            for scores in [scores_from_json(jsontext.loads(run.scores))]
        ]
        free_at = time.time_ns() + (_REST if problem else 0)
        ending = _leased(lease).values(lease_key=None, free_at=free_at, problem=problem)
        if request.HasField("cursor"):
            ending = ending.values(cursor=request.cursor)
        with self._database.write(run_index.lock_for(lease.agent_id)) as connection:
            # The judge has been paid even if the lease is lost and the scores are dropped.
            _add_spend(connection, lease, scored)
            if connection.execute(ending).rowcount:
                kept = self._still_stored(connection, lease.agent_id, scored)
                save_online_scores(self._database, connection, lease.agent_id, kept)
        return Empty()

    def _still_stored(
        self, connection: Connection, agent_id: int, scored: list[OnlineScore]
    ) -> list[OnlineScore]:
        """A reason may quote its run, so it must not outlive one that was deleted meanwhile."""
        ids = [run.session_id for run in scored]
        held = {row[0] for row in run_index.by_keys(connection, self._stored, agent_id, ids)}
        return [run for run in scored if run.session_id in held]


def _leased(lease: pb.RuleLease) -> Update:
    return update(rules).filter_by(agent_id=lease.agent_id, name=lease.rule, lease_key=lease.key)


def _batch(connection: Connection, rule: Record, now: int) -> pb.RuleBatch:
    agent = connection.execute(access.AGENTS.where(agents.c.id == rule.agent_id)).one()
    batch = pb.RuleBatch(
        lease={"agent_id": rule.agent_id, "rule": rule.name, "key": secrets.token_hex(8)},
        agent=access.ref_of(agent),
        evaluators=rule.evaluators,
        no_judge=over_cap(rule),
        cursor=rule.cursor,
    )
    window = {"agent": rule.agent_id, "cursor": rule.cursor, "until": now - rule.settle}
    room, spans = _room(rule), 0
    for row in run_prepared(connection, _SETTLED, **window):
        batch.cursor = row.grew_at
        is_app_run = row.source == run_marks.APP and row.claimant is None
        if is_app_run and is_sampled(row.session_id, rule.sample):
            seconds = row.duration / SECOND
            batch.runs.add(run_id=row.session_id, failed=bool(row.failed), duration_seconds=seconds)
            if (spans := spans + row.spans) >= _MAX_SPANS or len(batch.runs) == room:
                break
    return batch


def _room(rule: Record) -> int:
    """How many runs to score at once: near the cap, no more than what is left would pay for."""
    if not is_judged(rule) or over_cap(rule):
        return _MAX_RUNS
    if rule.spent_day != today():
        return 1
    spent, dearest = spent_today(rule)
    affordable = (rule.daily_cap_usd - spent) / dearest if dearest else _MAX_JUDGED_RUNS
    return max(1, int(min(affordable, _MAX_JUDGED_RUNS)))


def _add_spend(connection: Connection, lease: pb.RuleLease, scored: list[OnlineScore]) -> None:
    if not (costs := list(_costs(scored))):
        return
    this: dict[str, Any] = {"agent_id": lease.agent_id, "name": lease.rule}
    if rule := connection.execute(select(rules).filter_by(**this)).first():
        known = [rule.daily_cap_usd * UNKNOWN_COST if cost is None else cost for cost in costs]
        spent, dearest = spent_today(rule)
        sums = {"spent_usd": round(spent + sum(known), 12), "dearest_usd": max(dearest, *known)}
        connection.execute(update(rules).filter_by(**this).values(spent_day=today(), **sums))


def _costs(scored: list[OnlineScore]) -> Iterator[float | None]:
    """Of each run on which the judge did any work."""
    for run in scored:
        usages = [usage for usage in judge_usages(run.scores) if usage.prompt_tokens != 0]
        if usages:
            yield total([usage.cost_usd for usage in usages])
