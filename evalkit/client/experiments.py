"""Reads experiments, for the CLI and the SDK."""

from collections.abc import Iterator, Sequence

from evalkit.client import pages
from evalkit.client.api import Api
from evalkit.client.routes import path
from evalkit.domain.jsontext import Json

_PAGE = 200


def experiment_url(api: Api, experiment_id: str) -> str:
    return api.url + pages.experiment(experiment_id)


def run_url(api: Api, agent: str, run_id: str) -> str:
    return api.url + pages.run(agent, run_id)


def read_scorecard(api: Api, experiment_id: str) -> Json:
    """The experiment's fields and its scorecard's, side by side, with its `url`."""
    card: Json = api.get(path("/api/experiments/{}/scorecard", experiment_id))
    experiment: Json = card.pop("experiment")
    return experiment | card | {"url": experiment_url(api, experiment_id)}


def read_runs(api: Api, experiment_id: str, results: Sequence[Json]) -> Iterator[Json]:
    """The whole run for each item of `GET /api/experiments/{id}/runs`, in order."""
    slots = [{"case_id": each["case_id"], "repetition": each["repetition"]} for each in results]
    route, done = path("/api/experiments/{}/runs/read", experiment_id), 0
    while done < len(slots):
        runs = api.post(route, {"slots": slots[done : done + _PAGE]})["runs"]
        done += len(runs)
        yield from runs
