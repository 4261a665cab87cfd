"""A scorecard in words, as `evalkit summary` and the SDK print it."""

import html
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from evalkit.domain.failures import GAP
from evalkit.domain.jsontext import Json
from evalkit.domain.scores import IN_PASS_RATE, OUTCOMES
from evalkit.domain.terminal import counted, dollars, one_line, printable, some, table
from evalkit.domain.transcript import shorten

_SHOWN_PROBLEMS = 5
_SHOWN_CAUSES = 10
_REASON_WIDTH = 600


class _Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


def outcome_counts(outcomes: Mapping[str, int]) -> str:
    given = [f"{outcomes[name]:,} {name}" for name in OUTCOMES if outcomes.get(name)]
    return ", ".join(given) or "none scored"


def rate_text(rate: Json | None) -> str | None:
    return rate and f"{rate['value']:.1%} ({rate['low']:.1%} to {rate['high']:.1%})"  # type: ignore[return-value]


def cause_text(group: Json) -> str:
    """A failure group's outcome, evaluator, tool and reason."""
    outcome = group["outcome"] if group["outcome"] != "failed" else ""
    where = [outcome, group["evaluator"], group["tool"] and f"tool {group['tool']}"]
    return f"{', '.join(filter(None, where))}: {group['reason']}"


def causes_text(groups: Sequence[Json]) -> str:
    lines = ["Failures by cause:"] if groups else []
    for group in groups[:_SHOWN_CAUSES]:
        cases = some([run["case_id"] for run in group["examples"]], group["cases"])
        lines.append(f"{counted(group['runs'], 'run'):>10}  {one_line(cause_text(group), 300)}")
        if GAP in group["reason"]:
            lines.append(f"{'':>10}  such as: {group['examples'][0]['reasons'][0]}")
        lines.append(f"{'':>10}  in {cases}")
    return "\n".join([*lines, f"{'':>10}  and smaller groups"] if groups[_SHOWN_CAUSES:] else lines)


def status_text(card: Json) -> str:
    """The lines that say where an experiment stands."""
    return "\n".join([_title(card), *_aligned(_standing(card)), *warnings(card)])


def scorecard_text(card: Json) -> str:
    parts = [
        _title(card),
        causes_text(card["failure_groups"]),
        "\n".join(_problems(card)),
        *(table(*each) for each in _tables(card)),
        "\n".join(_aligned(_standing(card) | _details(card))),
        "\n".join([*warnings(card), card["url"]]),
    ]
    return printable("\n\n".join(filter(None, parts)))


def scorecard_html(card: Json) -> str:
    """For notebooks."""
    facts = [(name, value) for name, value in (_standing(card) | _details(card)).items() if value]
    notes = "\n".join([causes_text(card["failure_groups"]), *_problems(card), *warnings(card)])
    return "".join(
        [
            f'<p><a href="{html.escape(card["url"])}">{html.escape(_title(card))}</a></p>',
            *map(_html_table, [_Table((), facts), *_tables(card)]),
            f"<pre>{html.escape(notes)}</pre>",
        ]
    )


def _html_table(shown: _Table) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        texts = (html.escape("-" if cell is None else str(cell)) for cell in cells)
        return f"<tr>{''.join(f'<{tag} style=text-align:left>{t}</{tag}>' for t in texts)}</tr>"

    return f"<table>{row('th', shown.header)}{''.join(row('td', r) for r in shown.rows)}</table>"


def _title(card: Json) -> str:
    dataset = card["dataset"] + (f" (split {card['split']})" if card["split"] else "")
    return f"Experiment {card['experiment_id']}: {card['agent']} on {dataset}"


def _aligned(facts: Mapping[str, str | None]) -> list[str]:
    return [f"{name:<10} {value}" for name, value in facts.items() if value]


def _standing(card: Json) -> dict[str, str | None]:
    outcomes, rate = card["outcomes"], card["pass_rate"]
    runs = sum(outcomes[name] for name in IN_PASS_RATE)
    counts = [f"{outcomes[name]:,} {name}" for name in OUTCOMES]
    counts += [f"{card['pending']:,} pending"] if card["pending"] else []
    return {
        "Status": card["status"] + (f": {card['stop_reason']}" if card["stop_reason"] else ""),
        "Runs": f"{', '.join(counts)}, of {card['planned_runs']:,}",
        "Pass rate": f"{rate['value']:.1%}, {outcomes['passed']:,} of {runs:,} "
        f"(95% interval {rate['low']:.1%} to {rate['high']:.1%})"
        if rate
        else "none, since no run has a verdict",
    }


def _details(card: Json) -> dict[str, str | None]:
    setup, latency, judge = card["setup"], card["latency"], card["setup"]["judge"]
    code = [(setup["git_commit"] or "")[:12], setup["git_branch"]]
    code.append("with uncommitted changes" if setup["git_dirty"] else "")
    versions = f"dataset version {card['dataset_version']}, mapping {card['mapping_version']}"
    flaky = [f"{case['case_id']} ({case['passed']}/{case['runs']})" for case in card["flaky"]]
    return {
        "Flaky": some(flaky, card["flaky_cases"], 10),
        "Agent": ", ".join(filter(None, [setup["model"], _spending(card["usage"], "run")])),
        "Judge": judge and f"{judge['model']}, {_spending(card['judge_usage'], 'verdict')}",
        "Latency": latency and ", ".join(f"{name} {s:.2f} s" for name, s in latency.items()),
        "Ran": f"{counted(card['cases'], 'case')} x {setup['repetitions']}, {versions}",
        "Commit": ", ".join(filter(None, code)),
    }


def _spending(usage: Json | None, noun: str) -> str:
    if not usage or (usage["prompt_tokens"] is None and usage["cost_usd"] is None):
        return "tokens and cost unknown"
    counts = [("prompt_tokens", "in"), ("completion_tokens", "out")]
    tokens = [f"{usage[key]:,} tokens {way}" for key, way in counts if usage[key] is not None]
    if tokens and usage["uncounted"]:
        tokens[-1] += " without " + counted(usage["uncounted"], f"uncounted {noun}")
    if usage["cost_usd"] is None:
        return ", ".join([*tokens, "cost unknown"])
    unpriced = (
        " without " + counted(usage["unpriced"], f"unpriced {noun}") if usage["unpriced"] else ""
    )
    return ", ".join([*tokens, f"{dollars(usage['cost_usd'])}{unpriced}"])


def _tables(card: Json) -> Iterator[_Table]:
    """The worst rows come first."""

    def worst(row: Json) -> float:
        return float(row["pass_rate"]["value"]) if row["pass_rate"] else 2

    rate = "PASS RATE (95% INTERVAL)"
    if card["evaluators"]:
        keys = ("name", "passed", "failed", "skipped", "no_verdict")
        rows = [
            (*(row[key] for key in keys), rate_text(row["pass_rate"]))
            for row in sorted(card["evaluators"], key=worst)
        ]
        yield _Table(("EVALUATOR", "PASSED", "FAILED", "SKIPPED", "NO VERDICT", rate), rows)
    if card["tags"]:
        rows = [
            (row["tag"], outcome_counts(row["outcomes"]), rate_text(row["pass_rate"]))
            for row in sorted(card["tags"], key=worst)
        ]
        yield _Table(("TAG", "RUNS", rate), rows)
    if card["pass_k"]:
        rows = [
            (row["k"], f"{row['pass_at_k']:.1%}", f"{row['pass_all_k']:.1%}", row["cases"])
            for row in card["pass_k"]
        ]
        yield _Table(("K", "PASS@K (ANY OF K)", "PASS^K (ALL OF K)", "CASES"), rows)


def _problems(card: Json) -> Iterator[str]:
    for run in card["problems"][:_SHOWN_PROBLEMS]:
        repetition = f" #{run['repetition']}" if card["setup"]["repetitions"] > 1 else ""
        yield f"{run['outcome']}: {one_line(run['case_id'], 200)}{repetition} ({run['run_id']})"
        for reason in run["reasons"]:
            yield "    " + "\n      ".join(shorten(reason, _REASON_WIDTH).splitlines())
    total = sum(card["outcomes"][name] for name in ("failed", "agent_error", "incomplete"))
    if total > _SHOWN_PROBLEMS:
        yield f"and {total - _SHOWN_PROBLEMS:,} more: `evalkit collect {card['experiment_id']}`"


def warnings(card: Json) -> Iterator[str]:
    id, setup = card["experiment_id"], card["setup"]
    if card["status"] == "running":
        return
    if unfinished := card["pending"] + card["outcomes"]["incomplete"]:
        how = f'pass resume="{id}" to run_experiment'
        if setup["driver"] != "sdk":
            how = f"run `evalkit run {card['dataset']} --agent {card['agent']} --resume {id}`"
        yield f"No verdict yet for {unfinished:,} of the runs. To finish them, {how}."
    if card["stale"]:
        how = f"run `evalkit evaluate {id} --refetch-trajectories`"
        if setup["python_evaluators"]:
            how = f'call evaluate_experiment("{id}", evaluators=..., refetch_trajectories=True)'
        yield f"Stale: {card['stale']:,} of the runs gained spans after scoring; {how}."
