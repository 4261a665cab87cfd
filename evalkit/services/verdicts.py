"""The judge's cached verdicts. Each belongs to one agent, so none crosses a workspace."""

import re
import time
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, delete, select

from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json, storable
from evalkit.evaluators.judge import TOKEN_COUNTS, total
from evalkit.evaluators.questions import Verdict
from evalkit.rpc.v1 import judges_pb2 as pb
from evalkit.services import access
from evalkit.services.callers import SERVER, Caller
from evalkit.services.prices import Prices
from evalkit.services.redaction import MARK, Redactor
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.judges import verdicts

_KEY = re.compile(r"[0-9a-f]{64}")
_MAX_TEXT = 100_000
_MAX_CALLS = 100
_SCORERS = (access.WRITER, access.REVIEWER)
_FIND = select(verdicts.c.passed, verdicts.c.reason).where(
    verdicts.c.agent_id == bindparam("agent"),
    verdicts.c.by_server == bindparam("by_server"),
    verdicts.c.key == bindparam("key"),
)


class VerdictService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find_verdict(
        self, request: pb.FindVerdictRequest, caller: Caller
    ) -> pb.FindVerdictResponse:
        found = self._cache(request.agent, caller).get(_checked_key(request.key))
        return pb.FindVerdictResponse(verdict=pb.Verdict(**found._asdict()) if found else None)

    def record_verdict(
        self, request: pb.RecordVerdictRequest, caller: Caller
    ) -> pb.RecordVerdictResponse:
        cache = self._cache(request.agent, caller, *_SCORERS)
        given = request.verdict
        if len(given.reason) + len(request.run_id) > _MAX_TEXT or len(request.calls) > _MAX_CALLS:
            raise Invalid(f"a verdict may have {_MAX_TEXT:,} characters and {_MAX_CALLS} calls")
        verdict = Verdict(given.passed, given.reason) if request.HasField("verdict") else None
        if verdict and cache.redaction:
            reason = _redacted(verdict.reason, request.material, Redactor(cache.redaction))
            verdict = verdict._replace(reason=reason)
        calls = [{field.name: n for field, n in call.ListFields()} for call in request.calls]
        if any(call.get(name, 0) < 0 for call in calls for name in TOKEN_COUNTS):
            raise Invalid("a token count cannot be negative")
        cost = cache.put(_checked_key(request.key), request.run_id, verdict, request.model, calls)
        return pb.RecordVerdictResponse(cost_usd=cost)

    def clear_verdicts(
        self, request: pb.ClearVerdictsRequest, caller: Caller
    ) -> pb.ClearVerdictsResponse:
        run_ids = [request.run_id] if request.HasField("run_id") else None
        with self._database.write() as connection:
            agent = access.find_agent(connection, caller, request.agent, access.WRITER)
            return pb.ClearVerdictsResponse(deleted=delete_verdicts(connection, agent.id, run_ids))

    def _cache(self, ref: str, caller: Caller, *roles: str) -> "_Cache":
        with self._database.read() as connection:
            agent = access.find_agent(connection, caller, ref, *roles)
        return _Cache(self._database, agent, by_server=caller is SERVER)


def delete_verdicts(connection: Connection, agent_id: int, run_ids: list[str] | None) -> int:
    """Those that were first given on these runs; with None, all of the agent's."""
    statement = delete(verdicts).where(verdicts.c.agent_id == agent_id)
    if run_ids is not None:
        statement = statement.where(verdicts.c.run_id.in_(map(storable, run_ids)))
    return connection.execute(statement).rowcount


def _redacted(reason: str, material: Sequence[str], redactor: Redactor) -> str:
    if redactor.has_keys:
        if not material:
            return MARK
        redactor.value(list(material))
    return redactor.remark(reason)


def _checked_key(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise Invalid("a verdict's key is a SHA-256 in lower-case hex")
    return key


class _Cache:
    def __init__(self, database: Database, agent: Record, *, by_server: bool) -> None:
        self._database = database
        self._agent_id = agent.id
        self.redaction = agent.redaction
        self._by_server = by_server

    def get(self, key: str) -> Verdict | None:
        where = {"agent": self._agent_id, "by_server": self._by_server, "key": key}
        with self._database.read() as connection:
            row = connection.execute(_FIND, where).first()
        return Verdict(*row) if row else None

    def put(
        self, key: str, run_id: str, verdict: Verdict | None, model: str, calls: list[Json]
    ) -> float | None:
        if verdict:
            statement = self._database.insert(verdicts).values(
                agent_id=self._agent_id,
                by_server=self._by_server,
                key=key,
                run_id=storable(run_id),
                passed=verdict.passed,
                reason=storable(verdict.reason),
                created_at=time.time_ns(),
            )
            with self._database.write() as connection:
                connection.execute(statement.on_conflict_do_nothing())
        with self._database.read() as connection:
            prices = Prices.load(connection)
        # Call by call, since some prices rise with the size of the prompt.
        costs = [prices.cost(model, "", time.time_ns(), *map(c.get, TOKEN_COUNTS)) for c in calls]
        cost: float | None = total(costs)
        return cost
