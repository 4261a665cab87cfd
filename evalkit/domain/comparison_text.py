"""A comparison and a gate in words, as the CLI and the SDK print them."""

from collections.abc import Callable, Iterator

from evalkit.domain.comparisons import difference_text
from evalkit.domain.jsontext import Json
from evalkit.domain.terminal import counted, dollars, one_line, printable, table

SHOWN_CASES = 10
CHANGES_HEADER = ("A RUN", "BASE", "NEW", "CHANGE (95% INTERVAL)", "CASES")

_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "cost_usd": ("Cost", dollars),
    "tokens": ("Tokens", "{:,.0f}".format),
    "seconds": ("Latency", "{:.2f} s".format),
}
_PARTINGS = {
    "tool": "the next action differs",
    "arguments": "the arguments differ",
    "result": "a tool's result differs",
    "answer": "the ending differs",
}


def comparison_text(found: Json, shown: int = SHOWN_CASES) -> str:
    changes = list(change_rows(found))
    parts = [
        f"Base  {experiment_text(found['base'])}\nNew   {experiment_text(found['new'])}",
        "\n".join([headline(found), *found["notes"]]),
        "\n".join(_changed_cases(found, "regressed", shown)),
        "\n".join(_changed_cases(found, "fixed", shown)),
        table(CHANGES_HEADER, changes) if changes else "",
    ]
    return printable("\n\n".join(filter(None, parts)))


def gate_text(gate: Json) -> str:
    rows = [(check["status"], check["name"], check["detail"]) for check in gate["checks"]]
    parts = [
        comparison_text(gate["comparison"]) if gate["comparison"] else "",
        table(("STATUS", "CHECK", "DETAIL"), rows),
        f"Gate {gate['status']}: {experiment_text(gate['experiment'])}\n{gate['url']}",
    ]
    return printable("\n\n".join(filter(None, parts)))


def experiment_text(experiment: Json) -> str:
    setup = experiment["setup"]
    code = " ".join(filter(None, [setup["git_branch"], (setup["git_commit"] or "")[:7]]))
    about = [f"{experiment['agent']} on {experiment['dataset']}", setup["model"], code]
    return f"{experiment['experiment_id']} ({', '.join(filter(None, about))})"


def headline(found: Json) -> str:
    verdict = found["verdict"].capitalize()
    if not found["difference"]:
        return f"{verdict}."
    return (
        f"{verdict}: {difference_text(found['difference'])}, from {found['base_pass_rate']:.1%} "
        f"to {found['new_pass_rate']:.1%} on {counted(found['cases'], 'paired case')}."
    )


def passes_text(case: Json) -> str:
    text = " to ".join(f"{side['passed']}/{side['runs']}" for side in (case["base"], case["new"]))
    return f"{text}, beyond chance" if case["beyond_chance"] else text


def step_text(side: Json) -> str:
    place = f"step {side['step_id']}" + (f" of {side['subagent']}" if side["subagent"] else "")
    return str(side["text"]) if side["step_id"] is None else f"{place}: {side['text']}"


def _changed_cases(found: Json, kind: str, shown: int) -> Iterator[str]:
    total, cases = found[f"{kind}_cases"], found[kind][:shown]
    if total:
        yield f"{kind.capitalize()}: {counted(total, 'case')}"
    for case in cases:
        yield f"  {one_line(case['case_id'], 200)}  {passes_text(case)}"
        if kind == "regressed":
            yield from (f"    {reason}" for reason in case["reasons"])
        for index, parting in enumerate(case["divergences"]):
            yield f"    {'Then' if index else 'They part where'} {_PARTINGS[parting['kind']]}:"
            yield from (f"      {side:<4}  {step_text(parting[side])}" for side in ("base", "new"))
    if total > len(cases):
        yield f"  and {total - len(cases):,} more; `evalkit compare --all` lists them"


def change_rows(found: Json) -> Iterator[tuple[str, ...]]:
    for key, (name, show) in _FIGURES.items():
        if change := found[key]:
            base, new = change["base"], change["new"]
            yield name, show(base), show(new), _change_text(change, show), f"{change['cases']:,}"


def _change_text(change: Json, show: Callable[[float], str]) -> str:
    def signed(value: float) -> str:
        size = show(abs(value))
        return size if size == show(0) else f"{'-' if value < 0 else '+'}{size}"

    text, interval = signed(change["new"] - change["base"]), change["difference"]
    return f"{text} ({signed(interval['low'])} to {signed(interval['high'])})" if interval else text
