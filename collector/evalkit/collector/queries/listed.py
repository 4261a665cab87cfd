"""An agent's runs: the union, by id, of its experiments' runs and the sessions that none claims."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec
from sqlalchemy import BigInteger, Connection, Table, bindparam, func, literal_column, select

from evalkit.collector.sessions.summary import (
    Breakdown,
    Tally,
    decode_breakdown,
    imported_breakdown,
)
from evalkit.domain import run_marks
from evalkit.domain.names import stored_id
from evalkit.domain.scores import Verdict, verdicts_in
from evalkit.domain.times import LATEST, SECOND
from evalkit.services.recorded_runs import decode_recorded
from evalkit.services.run_index import among_keys, by_keys, unindexed
from evalkit.storage.database import Database, run_prepared
from evalkit.storage.tables.claims import session_claims
from evalkit.storage.tables.runs import feedback, online_scores, recorded_runs
from evalkit.storage.tables.sessions import sessions

END = LATEST + 1
"""The `until` of a window that has no end."""
FIGURES = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")
_PART = 2000
_NO_CALLS = msgspec.msgpack.encode(Breakdown({}, {}))
_WORST_FIRST = ("agent_error", "failed", "incomplete", "passed", "unscored")
ORDER = attrgetter("started_at", "run_id")


class Listed(msgspec.Struct, gc=False):
    """One run. The fields up to `answer` are those of `SESSION`, in its order."""

    run_id: str
    source: str
    started_at: int
    duration: int
    failed: bool
    spans: int = 0
    llm_calls: int = 0
    tool_calls: int = 0
    tool_errors: int = 0
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None
    user: str | None = None
    breakdown: bytes = _NO_CALLS
    noted: int | None = None
    """Set if it may have feedback or online scores."""
    question: str = ""
    answer: str = ""

    experiment_id: str | None = None
    case_id: str | None = None
    repetition: int | None = None
    claimed: tuple[str, ...] = ()
    """A recorded run's sessions, whether or not they have arrived."""
    outcome: str | None = None
    """Its experiment's, or the worst of its online rules'."""
    verdicts: tuple[tuple[str, str, Verdict], ...] = ()
    """Each with its online rule, if any, and its evaluator."""
    ratings: tuple[float | None, ...] = ()
    """One for each piece of feedback."""

    @property
    def session_ids(self) -> tuple[str, ...]:
        return self.claimed or (self.run_id,)

    @property
    def calls_without_tokens(self) -> int:
        tallies = decode_breakdown(self.breakdown).models.values()
        if not (calls := sum([tally.uncounted for tally in tallies])):
            return 0
        # An imported document may state totals that cover steps with no counts of their own.
        added_up = sum([(t.prompt_tokens or 0) + (t.completion_tokens or 0) for t in tallies])
        stated = self.prompt_tokens is not None and self.completion_tokens is not None
        total = (self.prompt_tokens or 0) + (self.completion_tokens or 0)
        return 0 if stated and total > added_up else calls


_session, _claim, _recorded = sessions.c, session_claims.c, recorded_runs.c
_NOTES = [
    select(literal_column("1"))
    .where(
        table.c.session_id == _session.session_id, unindexed(table.c.agent_id) == _session.agent_id
    )
    .limit(literal_column("1"))
    .scalar_subquery()
    for table in (feedback, online_scores)
]
_COUNTS = (
    *_session["session_id", "source", "started_at"],
    (_session.ended_at - _session.started_at).label("duration"),
    *(_session[name] for name in Listed.__struct_fields__[4:15]),
    func.coalesce(*_NOTES).label("noted"),
)
SESSION = (*_COUNTS, _session.question, _session.answer)
SAME_SESSION = (_claim.agent_id == _session.agent_id) & (_claim.session_id == _session.session_id)
_UNCLAIMED = (
    # As a value, the claim is looked up row by row whatever the planner believes.
    select(_claim.run_id).where(SAME_SESSION).scalar_subquery().is_(None),
    *(_session.source != literal_column(f"'{n}'") for n in (run_marks.DRY_RUN, run_marks.SETUP)),
)


def _newest(table: Table, *columns: Any) -> Any:
    return (
        select(*columns)
        .where(table.c.agent_id == bindparam("agent"))
        .where(table.c.started_at.between(bindparam("since"), bindparam("last")))
        .order_by(table.c.started_at.desc())
        .limit(bindparam("count", type_=BigInteger))
    )


_NEWEST_RECORDED = _newest(recorded_runs, recorded_runs)
_NEWEST_SESSIONS = _newest(sessions, *SESSION).where(*_UNCLAIMED)
_NEWEST_COUNTS = _newest(sessions, *_COUNTS).where(*_UNCLAIMED)


class _Statements:
    def __init__(self, database: Database) -> None:
        def keyed(key: Any, *columns: Any) -> Any:
            return select(*columns).where(among_keys(database, key))

        self.sessions = keyed(_session.session_id, *SESSION)
        self.recorded = keyed(_recorded.run_id, recorded_runs)
        self.claims_of_runs = keyed(_claim.run_id, session_claims)
        self.claims = keyed(_claim.session_id, session_claims)
        self.ratings = keyed(feedback.c.session_id, *feedback.c["session_id", "rating"])
        self.scores = keyed(online_scores.c.session_id, online_scores)


_statements = cache(_Statements)


class RunReader:
    """Reads one agent's runs from the tables, with no help from the index."""

    def __init__(self, database: Database, connection: Connection, agent_id: int) -> None:
        self.database, self.connection, self.agent_id = database, connection, agent_id
        self._sql = _statements(database)

    def between(self, since: int, until: int) -> list[Listed]:
        """In no order."""
        return self._annotated(self._newest(since, until, LATEST, True))

    def in_parts(
        self, since: int, until: int, first: int = _PART, text: bool = True
    ) -> Iterator[list[Listed]]:
        """Newest first: about `first` runs, and then a bounded number at a time."""
        count = first
        while True:
            yield (runs := self.newest(since, until, count, text))
            if len(runs) < count:
                return
            until, count = runs[-1].started_at, _PART

    def newest(self, since: int, until: int, count: int, text: bool = True) -> list[Listed]:
        """The first `count` or all, newest first, and any more that started with the last.

        Without `text`, questions and answers may be left out.
        """
        runs = sorted(self._newest(since, until, count + 1, text), key=ORDER, reverse=True)
        if len(runs) > count:
            cut = runs[count].started_at
            runs = [run for run in runs if run.started_at > cut]
            if len(runs) < count:
                runs += sorted(self._newest(cut, cut + 1, LATEST, text), key=ORDER, reverse=True)
        return self._annotated(runs)

    def listed(self, run_ids: Sequence[str]) -> list[Listed]:
        """Those of the runs that exist, in the order given. No claim is checked."""
        found = {
            run.run_id: run for run in self._of_records(self.rows(self._sql.recorded, run_ids))
        }
        rest = [run_id for run_id in run_ids if run_id not in found]
        found |= {row[0]: Listed(*row) for row in self.rows(self._sql.sessions, rest)}
        return self._annotated([found[run_id] for run_id in run_ids if run_id in found])

    def find(self, ids: Sequence[str]) -> dict[str, Listed]:
        """By each id that names a run, a session that a run claims, or a dry run."""
        stored = {id: stored_id(id) for id in ids}
        claims = {row.session_id: row for row in self.rows(self._sql.claims, stored.values())}
        named = {name: claim.run_id for name, claim in claims.items() if claim.experiment_id}
        wanted = {id: named.get(name, name) for id, name in stored.items()}
        runs = {run.run_id: run for run in self.listed(list(set(wanted.values())))}
        for name in (claims.keys() - named.keys()) & runs.keys():
            runs[name].source = run_marks.DRY_RUN
        return {id: runs[run_id] for id, run_id in wanted.items() if run_id in runs}

    def claimant(self, id: str) -> Listed | None:
        """The recorded run that has this id, or claims the session that has it."""
        claims = self.rows(self._sql.claims, [stored_id(id)])
        return next(iter(self.listed([c.run_id for c in claims if c.experiment_id])), None)

    def rows(self, statement: Any, keys: Collection[str]) -> list[Any]:
        return by_keys(self.connection, statement, self.agent_id, keys)

    def _newest(self, since: int, until: int, count: int, text: bool) -> list[Listed]:
        values = {"agent": self.agent_id, "since": since, "last": until - 1, "count": count}
        records = run_prepared(self.connection, _NEWEST_RECORDED, **values)
        if len(records) == count:
            # This spares passing over the sessions of a long series of experiments.
            values["since"] = records[-1].started_at
        rows = run_prepared(self.connection, _NEWEST_SESSIONS if text else _NEWEST_COUNTS, **values)
        return [Listed(*row) for row in rows] + self._of_records(records)

    def _of_records(self, records: list[Any]) -> list[Listed]:
        claimed: dict[str, list[str]] = {record.run_id: [] for record in records}
        for claim in self.rows(self._sql.claims_of_runs, claimed):
            claimed[claim.run_id].append(claim.session_id)
        names = [name for some in claimed.values() for name in some]
        held = {row[0]: Listed(*row) for row in self.rows(self._sql.sessions, names)}
        return [_of_record(record, sorted(claimed[record.run_id]), held) for record in records]

    def _annotated(self, runs: list[Listed]) -> list[Listed]:
        by_session = {name: run for run in runs if run.noted for name in run.session_ids}
        for name, rating in self.rows(self._sql.ratings, by_session):
            by_session[name].ratings += (rating,)
        for row in self.rows(self._sql.scores, by_session):
            run = by_session[row.session_id]
            if run.experiment_id is None:
                run.outcome = min(run.outcome or row.outcome, row.outcome, key=_WORST_FIRST.index)
                run.verdicts += tuple((row.rule, *pair) for pair in verdicts_in(row.scores).items())
        return runs


def _of_record(record: Any, claimed: list[str], held: dict[str, Listed]) -> Listed:
    facts = decode_recorded(record.facts)
    parts = sorted((held[name] for name in claimed if name in held), key=ORDER)
    run = Listed(
        record.run_id,
        run_marks.EVAL,
        record.started_at,
        int(min(max(facts.duration_seconds * SECOND, 0), LATEST)),
        facts.failed,
        sum([part.spans for part in parts]),
        user=next((part.user for part in parts if part.user), None),
        noted=True,
        question=facts.question,
        answer=facts.answer or next((part.answer for part in reversed(parts) if part.answer), ""),
        experiment_id=record.experiment_id,
        case_id=facts.case_id,
        repetition=facts.repetition,
        claimed=tuple(claimed),
        outcome=facts.outcome,
        verdicts=tuple(("", *pair) for pair in facts.verdicts.items()),
    )
    calling = [part for part in parts if part.llm_calls or part.tool_calls]
    if facts.own:
        _set_usage(run, imported_breakdown([facts.own]), [facts.own.stated])
    elif calling:
        _set_usage(run, _joined(calling), [part for part in calling if part.llm_calls])
    return run


def _joined(parts: list[Listed]) -> Breakdown:
    whole, *others = (decode_breakdown(part.breakdown) for part in parts)
    for other in others:
        for name, tally in other.models.items():
            whole.models.setdefault(name, Tally()).add(tally)
        for name, (calls, errors) in other.tools.items():
            before = whole.tools.get(name, [0, 0])
            whole.tools[name] = [before[0] + calls, before[1] + errors]
    return whole


def _set_usage(run: Listed, breakdown: Breakdown, figures: Sequence[Any]) -> None:
    run.breakdown = msgspec.msgpack.encode(breakdown)
    run.llm_calls = sum([tally.calls for tally in breakdown.models.values()])
    run.tool_calls = sum([calls for calls, _ in breakdown.tools.values()])
    run.tool_errors = sum([errors for _, errors in breakdown.tools.values()])
    for name in FIGURES:
        known = [value for each in figures if (value := getattr(each, name)) is not None]
        if known and (len(known) == len(figures) or name != "cost_usd"):
            setattr(run, name, sum(known))
