"""How one case has fared, experiment by experiment."""

from sqlalchemy import Connection, select

from evalkit.rpc.v1 import review_pb2 as pb
from evalkit.services import access
from evalkit.services.callers import Caller
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.datasets import case_versions
from evalkit.storage.tables.experiments import experiment_cases, experiments, runs
from evalkit.storage.tables.identity import workspaces

_LATEST = 10

_PINNED = (
    select(
        experiments.c.id,
        (agents.c.name + "@" + workspaces.c.name).label("agent"),
        experiments.c.created_at,
        experiments.c.repetitions,
        case_versions.c.number,
        experiment_cases.c.position,
    )
    .join_from(case_versions, experiment_cases, experiment_cases.c.version_id == case_versions.c.id)
    .join(experiments, experiment_cases.c.experiment_id == experiments.c.id)
    .join(agents, experiments.c.agent_id == agents.c.id)
    .join(workspaces, agents.c.workspace_id == workspaces.c.id)
    .order_by(experiments.c.created_at.desc())
    .limit(_LATEST)
)


def past_results(
    connection: Connection, caller: Caller, dataset_id: int, case_id: str
) -> list[pb.CaseResults]:
    """`dataset_id` is of the case's own dataset, and experiments on its overlays count too."""
    query = _PINNED.where(
        case_versions.c.dataset_id == dataset_id,
        case_versions.c.case_id == case_id,
        access.readable_by(caller),
    )
    found = []
    for row in connection.execute(query).all():
        first = row.position * row.repetitions
        slots = (
            select(*runs.c["repetition", "run_id", "outcome"])
            .where(runs.c.experiment_id == row.id)
            .where(runs.c.slot.between(first, first + row.repetitions - 1))
            .order_by(runs.c.slot)
        )
        found.append(
            pb.CaseResults(
                experiment_id=row.id,
                agent=row.agent,
                created_at=row.created_at,
                version=row.number,
                runs=[run._asdict() for run in connection.execute(slots)],
            )
        )
    return found
