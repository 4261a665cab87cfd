"""Experiments whose runs are written out, and recorded through the API as a run loop would."""

from evalkit.domain.runs import Run
from evalkit.domain.scores import Errored, Skipped, verdict
from tests.support.server import unique

MARKS = {
    "P": {"scores": {"contains": verdict(True, 'the answer contains "fine"')}},
    "F": {"scores": {"contains": verdict(False, 'the answer lacks "fine"')}},
    "I": {"scores": {"contains": Errored("the evaluator broke")}},
    "S": {"scores": {"contains": Skipped("it does not apply")}},
    "X": {"scores": {}, "status": "failed", "error": "ValueError: no such order"},
    "U": {"scores": {}, "status": "unreachable", "error": "the harness is down"},
    "-": None,
}
"""Passed, failed, incomplete, skipped, crashed, unreachable, and not made yet."""


def cases(marks):
    """From "PP PF", the cases c0 and c1 with two repetitions each."""
    return {f"c{index}": each for index, each in enumerate(marks.split())}


def runs_of(script, hashes):
    """`script` holds, by case id, a mark or some fields of a Run for each repetition."""
    for case_id, repetitions in script.items():
        for repetition, given in enumerate(repetitions, 1):
            if fields := MARKS[given] if isinstance(given, str) else given:
                yield Run(case_id, repetition, case_hash=hashes[case_id], **fields)


class Scripted:
    def __init__(self, api, agent, dataset=None):
        self.api, self.agent, self.dataset = api, agent, dataset or unique("cases")

    def record(self, script, *, tags=None, inputs=None, finish=True, **setup):
        """Sync the script's cases, record its runs and return the experiment's id."""
        script = cases(script) if isinstance(script, str) else script
        listed = [
            {"id": id, "input": (inputs or {}).get(id, "Hi"), "tags": (tags or {}).get(id, [])}
            for id in script
        ]
        self.api.post("/api/sync", {"datasets": [{"name": self.dataset, "cases": listed}]})
        selection = {"agent": self.agent, "dataset": self.dataset, "case_ids": list(script)}
        plan = self.api.post("/api/experiment-plans", selection)
        setup |= {"driver": "sdk", "repetitions": max(map(len, script.values()))}
        asked = {"selection": selection, "digest": plan["digest"], "setup": setup}
        id = self.api.post("/api/experiments", asked)["experiment_id"]
        hashes = {each["case"]["id"]: each["hash"] for each in plan["cases"]}
        runs = [run.to_json() for run in runs_of(script, hashes)]
        for start in range(0, len(runs), 1000):
            batch = {"attempt": 1, "runs": runs[start : start + 1000]}
            self.api.post(f"/api/experiments/{id}/runs", batch)
        if finish:
            self.api.post(f"/api/experiments/{id}/finish", {"attempt": 1})
        return id

    def run_ids(self, experiment_id):
        runs = self.api.get(f"/api/experiments/{experiment_id}/runs")["runs"]
        return [run["run_id"] for run in runs]
