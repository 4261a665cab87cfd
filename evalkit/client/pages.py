"""The paths of the web UI's pages. Put the server's URL before one to print it."""

import re

from evalkit.client import routes

_DOTS = re.compile(r"(?<=/)(?:%2E){1,2}(?![^/])")
_MARKED_DOTS = re.compile(r"=(%2E(?:%2E)?)=")


def path(template: str, *values: object) -> str:
    """A browser resolves a segment `.` or `..` away however it is encoded, so those are marked."""
    return _DOTS.sub(r"=\g<0>=", routes.path(template, *values))


def unmarked(segment: str) -> str:
    """A value's own `=` is percent-encoded, so it is never taken for the mark."""
    return dots[1] if (dots := _MARKED_DOTS.fullmatch(segment)) else segment


def runs(agent: str) -> str:
    return path("/agents/{}/runs", agent)


def run(agent: str, run_id: str) -> str:
    return path("/agents/{}/runs/{}", agent, run_id)


def experiment(experiment_id: str) -> str:
    return path("/experiments/{}", experiment_id)


def comparison(base_id: str, new_id: str) -> str:
    return path("/compare/{}/{}", base_id, new_id)


def dataset(ref: str) -> str:
    return path("/datasets/{}", ref)


def case(dataset: str, case_id: str) -> str:
    return path("/datasets/{}/cases/{}", dataset, case_id)
