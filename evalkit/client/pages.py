"""The paths of the web UI's pages. Put the server's URL before one to print it."""

from evalkit.client.routes import path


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
