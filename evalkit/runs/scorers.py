"""Finds the evaluators and the judge that some cases need, before anything is run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalkit.client.api import Api
from evalkit.client.judges import choose_judge, local_judge
from evalkit.client.project import Project
from evalkit.domain.cases import Case
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.names import Ref, suggestion
from evalkit.evaluators.config import custom_names
from evalkit.evaluators.custom import PythonEvaluator, RemoteEvaluator
from evalkit.evaluators.judge import JudgeSettings
from evalkit.evaluators.scoring import Scorer
from evalkit.runs.progress import say


class JudgeChoice(NamedTuple):
    """What is given replaces that part of the experiment's judge, or of the server's default."""

    model: str | None = None
    base_url: str | None = None
    effort: str | None = None


@dataclass(frozen=True)
class Scoring:
    scorer: Scorer
    setup: Json
    """The fields of the experiment's setup that say how it is scored."""


def build_scoring(
    api: Api,
    project: Project,
    agent: str,
    cases: Sequence[Case],
    provides: Mapping[str, bool],
    python: Sequence[PythonEvaluator],
    choice: JudgeChoice,
    earlier_judge: Json | None = None,
) -> Scoring:
    """Refuses a custom evaluator that does not exist, and a needed judge that has no key."""
    needs = Scorer(provides, python=python).needs
    users = {name: case.id for case in cases for name in custom_names(case.evaluators)}
    own = [each.name for each in python]
    remote = _remote(api, project, agent, {n: id for n, id in users.items() if n not in own}, own)
    judge = None
    if any(needs(case.evaluators).judge for case in cases):
        settings = _judge_settings(api, choice, earlier_judge)
        judge = local_judge(api, agent, settings, project.provider_key(settings.base_url))
    for name in own:
        if name not in users:
            say(f'note: no case here lists "{name}" under evaluators.custom, so it is not used')
    setup = {
        "judge": judge.settings._asdict() if judge else None,
        "python_evaluators": [name for name in own if name in users],
    }
    return Scoring(Scorer(provides, python=python, remote=remote, judge=judge), setup)


def _judge_settings(api: Api, choice: JudgeChoice, earlier: Json | None) -> JudgeSettings:
    if earlier is None:
        return choose_judge(api, *choice)
    effort = (earlier["effort"] or "") if choice.effort is None else choice.effort
    model, base_url = choice.model or earlier["model"], choice.base_url or earlier["base_url"]
    return choose_judge(api, model, base_url, effort)


def _remote(
    api: Api, project: Project, agent: str, wanted: Mapping[str, str], python: Sequence[str]
) -> list[RemoteEvaluator]:
    """Those of the agent's workspace. `wanted` holds a case that selects each name."""
    if not wanted:
        return []
    workspace = Ref.parse(agent, "").workspace
    listed = {e["name"]: e for e in api.get("/api/evaluators", workspace=workspace)["evaluators"]}
    remote = []
    for name, case_id in wanted.items():
        if name not in listed:
            mend = suggestion(name, [*python, *listed]) or (
                "; pass it in `evaluators`, or run "
                f"`evalkit evaluators create {name} --workspace {workspace} --endpoint URL`"
            )
            raise Invalid(f'case "{case_id}" selects the unknown evaluator "{name}"{mend}')
        row = listed[name]
        if (key := _remote_key(api, project, row)) is None:
            say(f"note: the evaluator {row['ref']} has no credentials, so it is called with no key")
        remote.append(RemoteEvaluator(name, row["endpoint"], key))
    return remote


def _remote_key(api: Api, project: Project, row: Json) -> str | None:
    """A key from this machine goes only to an endpoint that its owner set."""
    if row["workspace"] == api.get("/api/whoami")["username"]:
        return project.evaluator_key(row["ref"])
    if row["has_api_key"]:
        raise Invalid(
            f'the key of "{row["ref"]}" stays on the server, so a run on this machine cannot call '
            f'it; pass a Python evaluator named "{row["name"]}" in its place'
        )
    return None
