"""`evalkit label` and `evalkit judge agreement`."""

from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, connect, group
from evalkit.cli.experiments import ExperimentId
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid, NotFound
from evalkit.domain.terminal import counted, one_line, table

if TYPE_CHECKING:
    from evalkit.client.api import Api

app = group()
judge_app = group("Measure the judge against people's labels.")

_SHOWN = 20


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    CLEAR = "clear"


@command(app, "label", example="evalkit label exp_3f9a1c07b2de late-refund fail --criterion 2")
def label(
    experiment_id: ExperimentId,
    run: Annotated[str, typer.Argument(help="A run's id, or its case's.")],
    verdict: Annotated[Verdict, typer.Argument(help="Yours; clear withdraws it.")],
    repetition: Annotated[
        int | None, typer.Option(min=1, help="Which run of the case, if it has several.")
    ] = None,
    evaluator: Annotated[str, typer.Option(help="Label only this evaluator's question.")] = "",
    criterion: Annotated[
        str, typer.Option(help="Label only this criterion: its number, or part of its text.")
    ] = "",
    note: Annotated[str, typer.Option(help="Why.")] = "",
) -> None:
    """Record your own verdict on a run or a criterion, to measure the judge by.

    It replaces your earlier one, and changes no score.
    """
    subject = {"evaluator": evaluator, "criterion": criterion}
    with connect() as api:
        run_id = _run_id(api, experiment_id, run, repetition)
        route = path("/api/experiments/{}/runs/{}/labels", experiment_id, run_id)
        if verdict is Verdict.CLEAR:
            given = api.delete(route, **subject)
            output.result(given, f"Withdrew your label on {_subject(given)}.")
            return
        given = api.put(route, subject | {"passed": verdict is Verdict.PASS, "note": note})
    judge = "The judge has no verdict to set against it."
    if given["judge_passed"] is not None:
        judge = f"The judge {'agrees' if given['judge_passed'] == given['passed'] else 'differs'}."
    output.result(given, f"Labelled {_subject(given)}: {verdict}. {judge}")


def _run_id(api: "Api", experiment_id: str, name: str, repetition: int | None) -> str:
    runs = api.get(path("/api/experiments/{}/runs", experiment_id))["runs"]
    found = [run for run in runs if run["run_id"] == name] or [
        run for run in runs if run["case_id"] == name and repetition in (None, run["repetition"])
    ]
    if not found:
        which = f"repetition {repetition} of a" if repetition else "run or"
        raise NotFound(f'{experiment_id} has no {which} case "{name}"')
    if len(found) > 1:
        raise Invalid(f'"{name}" has {len(found)} runs; add --repetition, or give a run\'s id')
    return str(found[0]["run_id"])


def _subject(given: Any) -> str:
    criterion = given["criterion"] and f'"{one_line(given["criterion"], 120)}"'
    run = f"{one_line(given['case_id'], 200)} ({given['run_id']})"
    return ", ".join(filter(None, [run, given["evaluator"], criterion]))


@command(judge_app, "agreement", example="evalkit judge agreement exp_3f9a1c07b2de")
def agreement(
    experiment_id: Annotated[str | None, typer.Argument(help="The experiment.")] = None,
    agent: Annotated[str | None, typer.Option(help="Or all of this agent's.")] = None,
) -> None:
    """Show how often the judge agrees with the labels of `evalkit label`, and where it does not."""
    with connect() as api:
        found = api.get("/api/judge-agreement", experiment_id=experiment_id, agent=agent)
    parts = (
        list(_agreement(found))
        if found["labels"]
        else ["No label to compare; see `evalkit label`."]
    )
    if found["left_out"]:
        parts.append(
            f"Left out {counted(found['left_out'], 'label')} on what the judge did not decide. "
            "For a run that another check failed, label its --criterion or --evaluator."
        )
    output.result(found, "\n\n".join(parts))


def _agreement(found: Any) -> Iterator[str]:
    from evalkit.domain.scorecard_text import rate_text

    rows = [(row["evaluator"] or "whole runs", row) for row in found["evaluators"]]
    yield table(
        ("LABELS ON", "LABELS", "AGREEMENT (95% INTERVAL)", "KAPPA"),
        [
            (name, row["labels"], rate_text(row["agreement"]), _kappa(row["kappa"]))
            for name, row in (rows if len(rows) == 1 else [*rows, ("all", found)])
        ],
    )
    cells = found["confusion"]
    yield table(
        ("", "PERSON PASSED", "PERSON FAILED"),
        [
            ("Judge passed", cells["both_passed"], cells["only_judge_passed"]),
            ("Judge failed", cells["only_person_passed"], cells["both_failed"]),
        ],
    )
    for each in found["disagreements"][:_SHOWN]:
        person, judge = ("pass", "fail") if each["passed"] else ("fail", "pass")
        reason = each["judge_reason"].replace("\n", "; ")
        said = [(each["username"], person, each["note"]), ("judge", judge, reason)]
        lines = (f"  {who}: {word}. {one_line(why, 300)}".rstrip() for who, word, why in said)
        yield "\n".join([_subject(each), *lines])
    if (more := cells["only_judge_passed"] + cells["only_person_passed"] - _SHOWN) > 0:
        yield f"And {more:,} more; see --json."


def _kappa(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"
