"""Which versions of which cases an experiment runs."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, delete, exists, select

from evalkit.domain import jsontext
from evalkit.domain.errors import Conflict, Invalid
from evalkit.rpc.v1 import experiments_pb2 as pb
from evalkit.services import access, cases
from evalkit.services.callers import Caller
from evalkit.services.cases import CaseVersion
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.datasets import datasets
from evalkit.storage.tables.experiments import experiment_cases
from evalkit.storage.tables.identity import tokens


@dataclass(frozen=True)
class Plan:
    agent_id: int
    agent: str
    dataset: Record
    versions: Sequence[CaseVersion]
    kept_case_ids: Sequence[str] = field(default_factory=list)

    def digest(self) -> str:
        pins = [(version.version_id, version.overlay_version_id) for version in self.versions]
        return hashlib.sha256(jsontext.dumps(pins)).hexdigest()

    def message(self, connection: Connection) -> pb.Plan:
        return pb.Plan(
            agent=self.agent,
            dataset=access.ref_of(self.dataset),
            cases=[
                pb.PlannedCase(case=jsontext.dumps(v.case), hash=v.case.content_hash())
                for v in self.versions
            ],
            digest=self.digest(),
            states=Counter(version.state for version in self.versions if version.state),
            agent_has_tokens=connection.execute(
                select(exists().where(tokens.c.agent_id == self.agent_id))
            ).scalar_one(),
            kept_case_ids=self.kept_case_ids,
        )

    def check(self, digest: str) -> None:
        if digest != self.digest():
            raise Conflict(f"{access.ref_of(self.dataset)} was synced a moment ago; start again")

    def pin(self, database: Database, connection: Connection, experiment_id: str) -> None:
        own = experiment_cases.c.experiment_id == experiment_id
        connection.execute(delete(experiment_cases).where(own))
        rows = [
            (
                experiment_id,
                version.case.id,
                position,
                version.version_id,
                version.overlay_version_id,
                version.case.content_hash(),
                jsontext.dumps(version.case.tags),
            )
            for position, version in enumerate(self.versions)
        ]
        database.insert_rows(connection, experiment_cases, experiment_cases.c.keys(), rows)


def new_plan(connection: Connection, caller: Caller, agent: Record, asked: pb.Selection) -> Plan:
    selection = cases.Selection(asked.case_ids, asked.split, asked.state)
    dataset, versions = cases.resolve_cases(connection, caller, asked.dataset, selection)
    if not versions:
        ref = access.ref_of(dataset)
        raise Invalid(f"no case of {ref} is selected; see `evalkit datasets list {ref}`")
    return Plan(agent.id, access.ref_of(agent), dataset, versions)


def narrowing(asked: pb.Selection) -> str:
    """Equal for equal choices of cases by id and review state; empty if none was made."""
    if not (asked.case_ids or asked.state):
        return ""
    return hashlib.sha256(jsontext.dumps([sorted(set(asked.case_ids)), asked.state])).hexdigest()


def pinned_plan(connection: Connection, experiment: Record, case_id: str | None = None) -> Plan:
    """Whoever may read an experiment may read the cases that it ran."""
    query = select(*experiment_cases.c["version_id", "overlay_version_id"])
    query = query.filter_by(experiment_id=experiment.id).order_by(experiment_cases.c.position)
    if case_id is not None:
        query = query.filter_by(case_id=case_id)
    pins = [(row[0], row[1]) for row in connection.execute(query)]
    versions = [
        CaseVersion(*pin, 0, case, None)
        for pin, case in zip(pins, cases.pinned_cases(connection, pins), strict=True)
    ]
    dataset = connection.execute(cases.DATASETS.where(datasets.c.id == experiment.dataset_id)).one()
    return Plan(experiment.agent_id, access.ref_of(experiment), dataset, versions)


def current_plan(connection: Connection, caller: Caller, experiment: Record) -> Plan:
    """An old run answers a case's new version only if the agent was given the same task."""
    pinned = pinned_plan(connection, experiment)
    ref = access.ref_of(pinned.dataset)
    _, latest = cases.resolve_cases(connection, caller, ref, cases.Selection())
    by_id = {version.case.id: version for version in latest}
    versions, kept = [], []
    for old in pinned.versions:
        new = by_id.get(old.case.id)
        if new is None or new.case.task_hash() != old.case.task_hash():
            kept.append(old.case.id)
            new = old
        versions.append(new)
    return Plan(pinned.agent_id, pinned.agent, pinned.dataset, versions, kept)
