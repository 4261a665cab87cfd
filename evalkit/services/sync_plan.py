"""Works out what a sync would change, and what stands in its way, without writing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec
from sqlalchemy import Connection, select

from evalkit.datasets import rules
from evalkit.domain import jsontext
from evalkit.domain.cases import Case
from evalkit.domain.errors import Invalid
from evalkit.domain.names import check_name, suggestion
from evalkit.domain.problems import Place
from evalkit.domain.yamltext import MAX_DEPTH
from evalkit.rpc.v1 import datasets_pb2 as pb
from evalkit.services import case_writes, cases
from evalkit.storage.database import Record
from evalkit.storage.tables.datasets import datasets

_MAX_DATASETS = 1000

_decode_cases = msgspec.json.Decoder(list[Case]).decode


@dataclass
class Plan:
    upload: pb.DatasetUpload
    cases: list[Case]
    existing: Record | None
    current: dict[str, Record]
    changes: case_writes.Changes
    problems: list[pb.CaseProblem] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.upload.name

    @property
    def written(self) -> list[Case]:
        return self.changes.added + self.changes.changed

    def problem(self, case_id: str | None, place: Place, message: str) -> pb.CaseProblem:
        return pb.CaseProblem(
            dataset=self.name, case_id=case_id, place=jsontext.dumps(place), message=message
        )

    def kept(self) -> dict[str, Record]:
        """The stored cases that the upload neither holds nor prunes."""
        gone = {*self.changes.pruned, *(case.id for case in self.cases)}
        return {id: head for id, head in self.current.items() if id not in gone}


def make_plans(
    connection: Connection, workspace: Record, uploads: Sequence[pb.DatasetUpload]
) -> list[Plan]:
    """Bases come before their overlays."""
    if len(uploads) > _MAX_DATASETS:
        raise Invalid(f"one sync or lint takes {_MAX_DATASETS:,} datasets at most; name fewer")
    plans: dict[str, Plan] = {}
    for upload in sorted(uploads, key=lambda upload: bool(upload.extends)):
        if upload.name in plans:
            raise Invalid(f'two datasets are both named "{upload.name}"; rename one')
        plan = plans[upload.name] = _plan(connection, workspace, upload)
        plan.problems += _case_problems(plan)
    for plan in plans.values():
        plan.problems += _overlay_problems(connection, workspace, plan, plans)
    return list(plans.values())


def _plan(connection: Connection, workspace: Record, upload: pb.DatasetUpload) -> Plan:
    check_name(upload.name, "dataset")
    case_writes.check_text(upload.description, "a description")
    existing = cases.dataset_named(connection, workspace.id, upload.name)
    current = cases.heads(connection, existing.id) if existing else {}
    try:
        wanted = _decode_cases(upload.cases or b"[]")
        changes = case_writes.compare(wanted, current)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Invalid(f'the cases of "{upload.name}" are malformed: {error}') from None
    if upload.prune:
        changes.pruned = sorted(current.keys() - {case.id for case in wanted})
    return Plan(upload, wanted, existing, current, changes)


def _case_problems(plan: Plan) -> Iterator[pb.CaseProblem]:
    """Unchanged cases were checked when they were stored."""
    for case_id, count in Counter(case.id for case in plan.cases).items():
        if count > 1:
            yield plan.problem(case_id, ("id",), "the id is used more than once; rename one")
    for case in plan.written:
        if rules.too_deep([case.input, case.expected, case.evaluators]):
            yield plan.problem(case.id, (), f"nested more than {MAX_DEPTH} levels deep")
            continue
        for place, message in rules.case_faults(case, bool(plan.upload.extends)):
            yield plan.problem(case.id, place, message)
        for index, fixture in enumerate(case.fixtures):
            for _, message in rules.fixture_faults(fixture):
                yield plan.problem(case.id, ("fixtures", index), message)


def _overlay_problems(
    connection: Connection, workspace: Record, plan: Plan, plans: dict[str, Plan]
) -> Iterator[pb.CaseProblem]:
    extends, existing = plan.upload.extends, plan.existing
    if existing and extends != (existing.base or "") and not is_blank(connection, existing):
        was = f'an overlay of "{existing.base}"' if existing.base else "not an overlay"
        message = f'"{plan.name}@{workspace.name}" is {was}, which cannot change; use a new name'
        yield plan.problem(None, ("extends",), message)
    if not extends:
        return
    if base_plan := plans.get(extends):
        is_overlay, stored, sent = bool(base_plan.upload.extends), base_plan.kept(), base_plan.cases
    elif base := cases.dataset_named(connection, workspace.id, extends):
        is_overlay, stored, sent = base.base_id is not None, cases.heads(connection, base.id), []
    else:
        names = connection.scalars(select(datasets.c.name).filter_by(workspace_id=workspace.id))
        mend = suggestion(extends, [*names, *plans.keys() - {plan.name}]) or "; sync it first"
        yield plan.problem(None, ("extends",), f'no dataset "{extends}@{workspace.name}"{mend}')
        return
    if is_overlay:
        yield plan.problem(None, ("extends",), f'"{extends}" is an overlay; extend its base')
        return
    # Only the stored cases whose `expected` an entry uses are read.
    used = [stored[c.id].id for c in plan.cases if c.id in stored and rules.needs_expected(c)]
    known = [*cases.stored_cases(connection, used).values(), *sent]
    has_expected = dict.fromkeys(stored, True) | {c.id: c.expected is not None for c in known}
    for fault in rules.overlay_faults(plan.cases, extends, has_expected):
        yield plan.problem(*fault)


def is_blank(connection: Connection, dataset: Record) -> bool:
    """Never held a case and is nobody's base, so it may still become an overlay."""
    overlays = select(datasets.c.id).filter_by(base_id=dataset.id).limit(1)
    return dataset.version == 0 and connection.scalar(overlays) is None
