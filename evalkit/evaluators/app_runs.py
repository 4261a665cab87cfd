"""An app run has no case and returned nothing, so its trajectory stands for both."""

from typing import Any

from evalkit.domain.jsontext import Json
from evalkit.domain.trajectories import text_of
from evalkit.evaluators.config import ConfigProblem, check_evaluators, uses_expected
from evalkit.evaluators.subject import Case, Run

PROVIDES = {"trajectory": True}


def check_rule(config: Any) -> list[ConfigProblem]:
    """The problems of a rule's evaluators, including those that could never give a verdict."""
    if found := check_evaluators(config):
        return found
    selected = {name: options for name, options in config.items() if options is not False}
    for name, options in selected.items():
        if name.startswith("artifact_"):
            found.append(ConfigProblem((name,), f"{name} needs files, and an app run has none"))
        elif uses_expected(name, options):
            message = f'{name} needs an "expected", and an app run has none'
            found.append(ConfigProblem((name,), message))
    return found if selected else [ConfigProblem((), "a rule needs at least one evaluator")]


def subject_of(run_id: str, trajectory: Json | None, duration_seconds: float) -> tuple[Case, Run]:
    """The last turn is the one that is scored, and the earlier ones are its `conversation`."""
    steps = trajectory["steps"] if trajectory else []
    said = [
        {"role": step["source"], "content": text}
        for step in steps
        if step["source"] != "system" and (text := text_of(step["message"]))
    ]
    asked = max((i for i, each in enumerate(said) if each["role"] == "user"), default=None)
    given: Json = {"conversation": said[:asked]} if asked else {}
    given["question"] = "" if asked is None else said[asked]["content"]
    # What an agent says while it calls a tool is no answer: the run may only be waiting.
    has_ended = steps and steps[-1]["source"] == "agent" and not steps[-1].get("tool_calls")
    run = Run(
        answer=text_of(steps[-1]["message"]) or None if has_ended else None,
        model=trajectory["agent"].get("model_name") if trajectory else None,
        trajectory=trajectory,
        duration_seconds=duration_seconds,
    )
    return Case(run_id, given), run
