"""Drafts a case from a run, for a person to finish."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from evalkit.datasets import rules
from evalkit.domain import jsontext, trajectories, yamltext
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.terminal import counted, one_line

TAG = "from-run"
_ROLES = {"user": "user", "agent": "assistant"}
_ADVICE = (
    "A draft: tool_calls holds what the agent did, which may be the very fault.",
    "Change it to what the agent should do, and add checks of the answer, such as a rubric.",
)


class Draft(NamedTuple):
    id: str
    text: str
    """A case file, which passes lint."""


def draft_case(
    run: Json, url: str, *, id: str = "", turn: int | None = None, defaults: Json | None = None
) -> Draft:
    """From the API's run, with its trajectory, and the address of its page.

    `turn` counts the user's messages from 1, and is by default the last. `defaults` are the
    evaluators that the dataset gives every case.
    """
    trajectory, summary = run["trajectory"] or {"steps": []}, run["summary"]
    if run["case"] and turn is None:
        given, steps = run["case"]["input"], trajectory["steps"]
    else:
        given, steps = _turn(trajectory["steps"], turn, summary)
    id = id or _id(given, f"{summary['run_id']} {turn or ''}")
    if fault := rules.label_fault(id, "an id"):
        raise Invalid(fault)
    # The draft has no reference answer, which some of the dataset's defaults may need.
    lacking = rules.evaluator_faults(defaults or {}, has_expected=False)
    evaluators: Json = {str(place[1]): None for place, _ in lacking}
    if calls := _calls(trajectory, steps):
        evaluators["tool_calls"] = {"match": "in_order", "calls": calls}
    case = {"id": id, "input": given, "tags": [TAG]}
    if evaluators:
        case["evaluators"] = evaluators
    notes = [f"From {url}", *(one_line(note, 300) for note in _notes(run)), *_ADVICE]
    comments = "".join(f"# {''.join(filter(str.isprintable, note))}\n" for note in notes)
    return Draft(id, comments + yamltext.dumps([case]))


def _turn(steps: list[Json], turn: int | None, summary: Json) -> tuple[Json, list[Json]]:
    """The input of one turn, and the steps that answered it."""
    said = [trajectories.text_of(step["message"]) for step in steps]
    asked = [i for i, step in enumerate(steps) if step["source"] == "user" and said[i]]
    if not asked:
        if summary["question"] and turn is None:
            return {"question": summary["question"]}, steps
        raise Invalid(
            f'run "{summary["run_id"]}" holds no message from its user; '
            "`evalkit traces check` says how to capture content"
        )
    if not 1 <= (turn := len(asked) if turn is None else turn) <= len(asked):
        raise Invalid(f"the run has {counted(len(asked), 'turn')}, so there is no turn {turn}")
    start, end = [*asked, len(steps)][turn - 1 : turn + 1]
    given: Json = {"question": said[start]}
    if turn > 1:
        given["history"] = [
            {"role": _ROLES[step["source"]], "content": text}
            for step, text in zip(steps[:start], said, strict=False)
            if step["source"] in _ROLES and text
        ]
    return given, steps[start:end]


def _calls(trajectory: Json, steps: list[Json]) -> list[Any]:
    subagents = trajectories.subagents_by_id(trajectory)
    called = [sub for step in steps for sub in trajectories.take_called(step, subagents)]
    calls: list[Any] = []
    for call in trajectories.tool_calls({"steps": steps, "subagent_trajectories": called}):
        entry = {"name": call.name, "arguments": call.arguments}
        if call.name.strip():
            fits = call.arguments and not rules.too_deep([[[[[[entry]]]]]])
            calls.append(entry if fits else call.name)
    return calls


def _id(given: Any, origin: str) -> str:
    question = given.get("question", given) if isinstance(given, dict) else given
    plain = unicodedata.normalize("NFKD", jsontext.as_text(question)[:200]).encode(
        "ascii", "ignore"
    )
    words = re.findall("[a-z0-9]{1,20}", plain.decode().lower())[:5] or ["run"]
    return "-".join([*words, hashlib.sha256(origin.encode()).hexdigest()[:6]])


def _notes(run: Json) -> Iterator[str]:
    if answer := run["summary"]["answer"]:
        yield f"It answered: {answer}"
    if run["case"] and run["case"]["fixtures"]:
        yield "It was given the fixtures: " + ", ".join(f["key"] for f in run["case"]["fixtures"])
    for each in run["feedback"][-5:]:
        rating = "" if each["rating"] is None else f"rated {each['rating']:g} "
        yield f"Feedback: {rating}{each['comment']}"
    for scores in (run["scores"] or {}, *(rule["scores"] for rule in run["online_scores"])):
        for name, score in scores.items():
            if score.get("passed") is False:
                yield f"{name} failed: {score['reason']}"
