"""Finds the experiment that another is compared with."""

import re

from sqlalchemy import Connection

from evalkit.domain.errors import Invalid, NotFound
from evalkit.services import access
from evalkit.services import experiment_rows as rows
from evalkit.services.callers import Caller
from evalkit.services.cases import find_dataset
from evalkit.storage.database import Record
from evalkit.storage.tables.experiments import experiments

_KEYS = ("agent", "dataset", "branch")
# A branch's name may hold a comma, but never a colon.
_BETWEEN_TERMS = re.compile(r",\s*(?=\w+:)")


def find_baseline(connection: Connection, caller: Caller, name: str, new: Record) -> Record:
    """By id, or the latest other completed experiment. What `name` leaves open is as in `new`,
    except that a dataset alone means any agent."""
    if name.startswith("exp_"):
        return rows.find_experiment(connection, caller, name)
    terms = {} if name == "latest" else _terms(name)
    query = rows.EXPERIMENTS.where(
        access.readable_by(caller),
        experiments.c.status == rows.COMPLETED,
        experiments.c.id != new.id,
    )
    sought = ""
    if list(terms) != ["dataset"]:
        agent = access.find_agent(connection, caller, terms.get("agent", access.ref_of(new)))
        query = query.where(experiments.c.agent_id == agent.id)
        sought += f" of {access.ref_of(agent)}"
    dataset_id, dataset = new.dataset_id, f"{new.dataset}@{new.dataset_workspace}"
    if "dataset" in terms:
        named = find_dataset(connection, caller, terms["dataset"])
        dataset_id, dataset = named.id, access.ref_of(named)
    query = query.where(experiments.c.dataset_id == dataset_id)
    sought += f" on {dataset}"
    if "branch" in terms:
        query = query.where(experiments.c.git_branch == terms["branch"])
        sought += f" from the branch {terms['branch']}"
    # A run of another split, or of a few chosen cases, would leave few cases to pair.
    in_split = experiments.c.split.in_(["", new.split])
    covers = in_split & experiments.c.narrowing.in_(["", new.narrowing])
    query = query.order_by(covers.desc(), experiments.c.created_at.desc())
    if found := connection.execute(query.limit(1)).first():
        return found
    raise NotFound(
        f"there is no other completed experiment{sought}; run one, or see "
        "`evalkit experiments list`"
    )


def _terms(name: str) -> dict[str, str]:
    terms: dict[str, str] = {}
    for term in _BETWEEN_TERMS.split(name):
        key, _, value = (part.strip() for part in term.partition(":"))
        if key not in _KEYS or key in terms or not value:
            raise Invalid(
                f'"{name}" names no baseline; write an experiment\'s id, latest, branch:NAME, '
                "agent:NAME or dataset:NAME, or join the last three with commas"
            )
        terms[key] = value
    return terms
