"""The trajectory of a session that holds imported ATIF documents."""

import msgspec

from evalkit.collector.sessions.summary import imported_in_order
from evalkit.collector.trajectory.session import Session
from evalkit.domain import imported
from evalkit.domain.atif import read_atif
from evalkit.domain.jsontext import Json
from evalkit.domain.trajectories import results_of


def imported_trajectory(session: Session) -> Json | None:
    """None unless the session holds any."""
    held = imported_in_order(session.turn_of)
    readers = (session.read(facts) for facts, _ in held)
    documents = [read_atif(reader.atif(span)) for reader, span in readers if reader.atif]
    if len(documents) <= 1:
        return documents[0] if documents else None
    steps: list[Json] = []
    subagents: dict[str, Json] = {}
    for number, document in enumerate(documents, 1):
        _take_subagents(document, number, subagents)
        steps += document["steps"]
    totals = msgspec.structs.asdict(imported.total([digest for _, digest in held]))
    joined = documents[0] | {
        "steps": [step | {"step_id": number} for number, step in enumerate(steps, 1)],
        "final_metrics": {f"total_{k}": v for k, v in totals.items() if v is not None},
        "continued_trajectory_ref": documents[-1].get("continued_trajectory_ref"),
        "subagent_trajectories": list(subagents.values()) or None,
    }
    return {key: value for key, value in joined.items() if value is not None}


def _take_subagents(document: Json, number: int, taken: dict[str, Json]) -> None:
    """Each document names its sub-agents for itself, so a name may be in use."""
    renamed = {}
    for subagent in document.get("subagent_trajectories", ()):
        name = own = subagent["trajectory_id"]
        while name in taken:
            name = f"{name}-{number}"
        renamed[own] = name
        taken[name] = subagent | {"trajectory_id": name}
    for result in (result for step in document["steps"] for result in results_of(step)):
        for reference in result.get("subagent_trajectory_ref", ()):
            if reference.get("trajectory_id") in renamed:
                reference["trajectory_id"] = renamed[reference["trajectory_id"]]
