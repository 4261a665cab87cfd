"""The rules by which an agent's app runs are scored as they arrive."""

import time
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from evalkit.domain import jsontext
from evalkit.domain.errors import Conflict, Forbidden, Invalid, NotFound
from evalkit.domain.jsontext import Json
from evalkit.domain.names import check_name, suggestion
from evalkit.domain.shapes import dotted
from evalkit.domain.times import DAY, SECOND
from evalkit.evaluators.app_runs import PROVIDES, check_rule
from evalkit.evaluators.config import custom_names
from evalkit.evaluators.scoring import needs_judge
from evalkit.rpc.v1 import online_pb2 as pb
from evalkit.rpc.v1.scoring_pb2 import GetScoringKeysRequest
from evalkit.services import access
from evalkit.services.callers import Caller
from evalkit.services.judges import find_default_judge
from evalkit.services.keys import Keys
from evalkit.services.prices import Prices
from evalkit.services.scoring_keys import scoring_keys
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.rules import rules
from evalkit.storage.tables.runs import online_scores

MAX_RULES = 20
MAX_EVALUATORS_BYTES = 64 << 10

_LIMITS = {"sample": 1, "daily_cap_usd": 1_000_000, "settle_seconds": 86_400}
_NEW = {"sample": 1, "daily_cap_usd": 1, "settle": 30 * SECOND, "free_at": 0, "problem": ""}
_NOTHING_SPENT = {"spent_day": 0, "spent_usd": 0, "dearest_usd": 0}


class RuleService:
    def __init__(self, database: Database, keys: Keys) -> None:
        self._database = database
        self._keys = keys

    def set_rule(self, request: pb.SetRuleRequest, caller: Caller) -> pb.Rule:
        name, changes = check_name(request.name, "rule"), _changes(request)
        with self._database.write("rules") as connection:
            agent = access.find_agent(connection, caller, request.agent, access.WRITER)
            held = _rules_of(connection, agent)
            if name in held:
                if held[name].lease_key is None:
                    changes |= {"free_at": 0, "problem": ""}
                this = update(rules).filter_by(agent_id=agent.id, name=name)
                rule = connection.execute(this.values(name=name, **changes).returning(rules)).one()
            else:
                rule = _create(connection, access.require_active(agent), name, changes, len(held))
            # A rule that can no longer work may still be paused.
            if rule.sample:
                self._check_callable(connection, caller, agent, jsontext.loads(rule.evaluators))
        return self._messages(agent, [rule])[0]

    def list_rules(self, request: pb.ListRulesRequest, caller: Caller) -> pb.ListRulesResponse:
        with self._database.read() as connection:
            agent = access.find_agent(connection, caller, request.agent)
            held = _rules_of(connection, agent)
        return pb.ListRulesResponse(rules=self._messages(agent, list(held.values())))

    def delete_rule(self, request: pb.DeleteRuleRequest, caller: Caller) -> pb.Rule:
        name = request.name
        with self._database.write("rules") as connection:
            agent = access.find_agent(connection, caller, request.agent, access.WRITER)
            if name not in (held := _rules_of(connection, agent)):
                mend = suggestion(name, held) or f"; see `evalkit rules list {request.agent}`"
                raise NotFound(f'"{access.ref_of(agent)}" has no rule "{name}"{mend}')
            connection.execute(delete(rules).filter_by(agent_id=agent.id, name=name))
        return self._messages(agent, [held[name]])[0]

    def _check_callable(
        self, connection: Connection, caller: Caller, agent: Record, config: Json
    ) -> None:
        asked = GetScoringKeysRequest(evaluators=custom_names(config))
        if needs_judge(config, PROVIDES):
            if agent.owner_id is not None and not caller.admin:
                raise Forbidden(
                    "the judge runs on the server's key, so only an admin may give it a personal "
                    "agent's runs; use an agent in a shared workspace"
                )
            if not (judge := find_default_judge(connection)):
                raise Conflict("there is no judge; an admin can run `evalkit judge-default set`")
            if Prices.load(connection).cost(judge.model, "", time.time_ns(), 1, 1) is None:
                raise Conflict(
                    f'the judge "{judge.model}" has no known price, so no cap could hold; an admin '
                    f"can run `evalkit prices set {judge.model}`, with 0 if it is free"
                )
            asked.judge.SetInParent()
        scoring_keys(connection, self._keys, agent, asked)

    def _messages(self, agent: Record, held: list[Record]) -> list[pb.Rule]:
        key = online_scores.c.rule, online_scores.c.outcome
        counts = select(*key, func.count()).filter_by(agent_id=agent.id).group_by(*key)
        with self._database.read() as connection:
            counted: list[Any] = list(connection.execute(counts))
        return [
            pb.Rule(
                agent=access.ref_of(agent),
                name=rule.name,
                evaluators=rule.evaluators,
                sample=rule.sample,
                daily_cap_usd=rule.daily_cap_usd,
                settle_seconds=rule.settle / SECOND,
                spent_today_usd=spent_today(rule)[0],
                problem=rule.problem or over_cap(rule),
                outcomes={outcome: n for name, outcome, n in counted if name == rule.name},
                created_at=rule.created_at,
            )
            for rule in held
        ]


def today() -> int:
    return time.time_ns() // DAY


def spent_today(rule: Record) -> tuple[float, float]:
    """In all, and the most on one run."""
    return (rule.spent_usd, rule.dearest_usd) if rule.spent_day == today() else (0, 0)


def is_judged(rule: Record) -> bool:
    return needs_judge(jsontext.loads(rule.evaluators), PROVIDES)


def over_cap(rule: Record) -> str:
    """Why the judge may not be asked today; empty when it may."""
    if spent_today(rule)[0] < rule.daily_cap_usd or not is_judged(rule):
        return ""
    return f"the rule has reached its daily cap of ${rule.daily_cap_usd:g} for the judge"


def _rules_of(connection: Connection, agent: Record) -> dict[str, Record]:
    query = select(rules).filter_by(agent_id=agent.id).order_by(rules.c.name)
    return {rule.name: rule for rule in connection.execute(query)}


def _create(connection: Connection, agent: Record, name: str, given: Json, others: int) -> Record:
    if "evaluators" not in given:
        raise Invalid(f'there is no rule "{name}" yet, and a new one needs evaluators')
    if others >= MAX_RULES:
        raise Conflict(f"an agent may have {MAX_RULES} rules; delete one, or add to one")
    now = time.time_ns()
    row = _NEW | _NOTHING_SPENT | {"created_at": now, "cursor": now} | given
    statement = insert(rules).values(agent_id=agent.id, name=name, **row)
    return connection.execute(statement.returning(rules)).one()


def _changes(request: pb.SetRuleRequest) -> dict[str, Any]:
    changes = {name: getattr(request, name) for name in _LIMITS if request.HasField(name)}
    for name, value in changes.items():
        if not 0 <= value <= _LIMITS[name]:
            raise Invalid(f"{name} must be from 0 to {_LIMITS[name]:,}, not {value:g}")
    if "settle_seconds" in changes:
        changes["settle"] = round(changes.pop("settle_seconds") * SECOND)
    if request.HasField("since"):
        # A batch that is under way would move the cursor on again, so it loses its lease.
        changes |= {"cursor": request.since, "lease_key": None, "free_at": 0}
    if request.evaluators:
        if len(request.evaluators) > MAX_EVALUATORS_BYTES:
            raise Invalid(f"a rule's evaluators may take {MAX_EVALUATORS_BYTES >> 10} KiB as JSON")
        for path, message in check_rule(jsontext.loads(request.evaluators)):
            raise Invalid(f"{dotted(('evaluators', *path))}: {message}")
        changes["evaluators"] = request.evaluators
    return changes
