"""The evaluators that ask the judge."""

import asyncio
from typing import Any

from evalkit.domain import jsontext
from evalkit.domain.jsontext import Json
from evalkit.domain.scores import Criterion, Errored, JudgeUsage, Score, Scored
from evalkit.domain.trajectories import arguments_of, call_text, error_of, results_of, text_of
from evalkit.domain.transcript import entries
from evalkit.evaluators.definitions import listed, spelt_out
from evalkit.evaluators.judge import TOKEN_COUNTS, Judge, Ruling, total
from evalkit.evaluators.questions import Question
from evalkit.evaluators.subject import Case, Run

NAMES = ("rubric", "agreement", "groundedness", "trajectory")

_SOUND_STEPS = (
    "The steps are a sensible way to do what was asked, with no needless or harmful action"
)
_TASKS = {
    "rubric": "Decide whether the answer meets this criterion. Judge nothing else.\nCriterion: {}",
    "trajectory": (
        "Decide whether what the agent did, as the trajectory shows it, meets this criterion. "
        "Judge nothing else.\nCriterion: {}"
    ),
    "agreement": (
        "Decide whether the answer agrees with the reference. It passes if it gives the "
        "reference's essential facts and contradicts none. Wording, format and correct extra "
        "detail do not matter. {}"
    ),
    "groundedness": (
        "Decide whether every factual claim in the answer is supported by the evidence or the "
        "question. It fails if a claim is contradicted or has no support there, even one that you "
        "believe is true. Courtesies, and saying that something is unknown, need no support. {}"
    ),
}


async def judged(
    name: str, options: Any, case: Case, run: Run, answer: str, judge: Judge, run_id: str
) -> Score:
    """One question for each criterion, so that editing one leaves the others' verdicts cached."""
    options = spelt_out(options, "criteria")
    has_criteria = name in ("rubric", "trajectory")
    texts = listed(
        options.get("criteria", _SOUND_STEPS) if has_criteria else options.get("guidance", "")
    )
    blocks = _material(name, case, run, answer)
    questions = [Question(_TASKS[name].format(text).strip(), blocks) for text in texts]
    rulings = await asyncio.gather(*(judge.ask(question, run_id) for question in questions))
    usage = _sum([ruling.usage for ruling in rulings])
    if has_criteria:
        return _by_criterion(texts, rulings, options.get("threshold", 1), usage)
    verdict, _, problem, raw_reply = rulings[0]
    if verdict is None:
        return Errored(problem, raw_reply, usage)
    return Scored(float(verdict.passed), verdict.passed, verdict.reason, judge=usage)


def _by_criterion(
    texts: list[str], rulings: list[Ruling], threshold: float, usage: JudgeUsage
) -> Score:
    criteria = tuple(
        Criterion(text, *ruling.verdict)
        for text, ruling in zip(texts, rulings, strict=True)
        if ruling.verdict
    )
    broken = [ruling for ruling in rulings if ruling.verdict is None]
    met = sum(criterion.passed for criterion in criteria)
    # A failure stands if no missing verdict could have undone it.
    if broken and (met + len(broken)) / len(texts) >= threshold:
        return Errored(broken[0].problem, broken[0].raw_reply, usage)
    lines = [f"{met} of {len(texts)} criteria met"]
    lines += [
        f'{"met" if each.passed else "not met"}: "{each.text}": {each.reason}'
        for each in sorted(criteria, key=lambda each: each.passed)
    ]
    lines += [f"not judged: {ruling.problem}" for ruling in broken]
    passed = met / len(texts) >= threshold
    return Scored(met / len(criteria), passed, "\n".join(lines), criteria=criteria, judge=usage)


def _sum(usages: list[JudgeUsage]) -> JudgeUsage:
    sums = {
        name: total([getattr(each, name) for each in usages])
        for name in (*TOKEN_COUNTS, "cost_usd")
    }
    sent = next((each.parameters for each in usages if each.parameters), None)
    reused = all(each.reused for each in usages)
    return JudgeUsage(usages[0].model, **sums, reused=reused, parameters=sent)


def _material(name: str, case: Case, run: Run, answer: str) -> dict[str, list[str]]:
    blocks = {"question": _question(case)}
    if case.expected is not None and name in ("rubric", "agreement"):
        blocks["reference"] = [jsontext.as_text(case.expected)]
    if name == "trajectory" and run.trajectory:
        blocks["trajectory"] = entries(run.trajectory)
    if name == "groundedness" and run.trajectory:
        blocks["evidence"] = _evidence(run.trajectory, is_main=True) or ["(none)"]
    blocks["answer"] = [answer or "(the agent gave no answer)"]
    if run.output is not None and (output := jsontext.as_text(run.output)) != answer:
        blocks["structured-output"] = [output]
    return blocks


def _question(case: Case) -> list[str]:
    given = case.input
    if isinstance(given, dict) and list(given) == ["question"]:
        given = given["question"]
    files = [f"- {file.name}: {file.context}".removesuffix(": ") for file in case.fixtures]
    return [jsontext.as_text(given), *(["\nAttached files:", *files] if files else [])]


def _evidence(trajectory: Json, *, is_main: bool) -> list[str]:
    """What the agent was told and what its tools returned. Its own words prove nothing."""
    found = []
    for step in trajectory["steps"]:
        if is_main and step["source"] != "agent" and (message := text_of(step["message"])):
            found.append(f"{step['source']} message: {message}")
        calls = {call["tool_call_id"]: call for call in step.get("tool_calls") or ()}
        for result in results_of(step):
            call = calls.get(result.get("source_call_id"))
            source = call_text(call["function_name"], arguments_of(call)) if call else "a tool"
            error = error_of(result)
            ending = "returned" if error is None else f"failed ({error})"
            found.append(f"{source} {ending}: {text_of(result.get('content'))}")
    for subagent in trajectory.get("subagent_trajectories") or ():
        found += _evidence(subagent, is_main=False)
    return found
