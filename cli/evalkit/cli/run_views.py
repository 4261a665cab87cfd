"""Runs and usage as text."""

from collections.abc import Callable, Iterator
from typing import Any

from evalkit.cli import output
from evalkit.domain.jsontext import Json
from evalkit.domain.run_text import score_lines
from evalkit.domain.scores import scores_from_json
from evalkit.domain.terminal import counted, dollars, one_line, table
from evalkit.domain.transcript import shorten, transcript


def _known(form: Callable[[Any], str], value: Any) -> str | None:
    return None if value is None else form(value)


def _count(value: int) -> str:
    return f"{value:,}"


def _seconds(value: float) -> str:
    return f"{value:,.1f} s"


def _status(run: Json) -> str:
    return "tool_error" if run["tool_errors"] and run["status"] == "ok" else str(run["status"])


def runs_text(reply: Json, agent: str, filtered: bool) -> str:
    if not reply["runs"]:
        return "No run matches." if filtered else f"No runs; see `evalkit traces check {agent}`."
    header = ("RUN", "STARTED (UTC)", "SOURCE", "STATUS", "SCORE", "RATING", "COST", "QUESTION")
    rows = [
        (
            run["run_id"],
            output.when(run["started_at"]).removesuffix(" UTC"),
            run["source"],
            _status(run),
            run["score"],
            _known("{:.2g}".format, run["rating"]),
            _known(dollars, run["cost_usd"]),
            one_line(run["question"], 50),
        )
        for run in reply["runs"]
    ]
    more = reply["next_offset"]
    return table(header, rows) + (f"\nThere are more: --offset {more}" if more else "")


def shown_text(run: Json, url: str, width: int | None) -> str:
    parts = [
        _facts(run["summary"], url),
        transcript(run["trajectory"], width=width) if run["trajectory"] else "No trajectory.",
        "\n".join(_verdicts(run, width)),
    ]
    return "\n\n".join(filter(None, parts))


def _tokens(run: Json) -> str:
    counts = [_known(_count, run[f"{kind}_tokens"]) or "?" for kind in ("prompt", "completion")]
    text = "{} in, {} out".format(*counts)
    if run["calls_without_tokens"] and counts != ["?", "?"]:
        return f"{text}, without {counted(run['calls_without_tokens'], 'uncounted call')}"
    return text


def _facts(run: Json, url: str) -> str:
    facts = {
        "Run": f"{run['run_id']} ({run['source']})",
        "Started": f"{output.when(run['started_at'])}, took {_seconds(run['duration_seconds'])}",
        "Status": _status(run),
        "Score": run["score"],
        "User": run["user"],
        "Experiment": run["experiment_id"],
        "Case": run["case_id"] and f"{run['case_id']}, repetition {run['repetition']}",
        "Models": ", ".join(run["models"]) or None,
        "Tokens": _tokens(run) if run["llm_calls"] else None,
        "Cost": _known(dollars, run["cost_usd"]),
        "Page": url,
    }
    return output.fields({name: text and " ".join(text.split()) for name, text in facts.items()})


def _verdicts(run: Json, width: int | None) -> Iterator[str]:
    def entry(label: str, text: str) -> str:
        return "\n    ".join(f"{label}: {shorten(text, width)}".splitlines())

    if not run["trajectory"] and run["summary"]["question"]:
        yield entry("Question", run["summary"]["question"])
    for name in ("answer", "error"):
        if run[name]:
            yield entry(name.title(), run[name])
    yield from score_lines(scores_from_json(run["scores"] or {}))
    for rule in run["online_scores"]:
        stale = " (the run has grown since)" if rule["stale"] else ""
        yield f"Online rule {rule['rule']}: {rule['outcome']}{stale}"
        yield from (f"  {line}" for line in score_lines(scores_from_json(rule["scores"])))
    for each in run["feedback"]:
        said = filter(None, (_known("rated {:g}".format, each["rating"]), each["comment"]))
        yield entry("Feedback" + (f" from {each['user']}" if each["user"] else ""), ", ".join(said))


_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "runs": ("RUNS", _count),
    "errors": ("ERRORS", _count),
    "failed": ("FAILED", _count),
    "llm_calls": ("MODEL CALLS", _count),
    "tool_calls": ("TOOL CALLS", _count),
    "tool_errors": ("TOOL ERRORS", _count),
    "prompt_tokens": ("TOKENS IN", _count),
    "completion_tokens": ("TOKENS OUT", _count),
    "cost_usd": ("COST", dollars),
    "median_seconds": ("MEDIAN", _seconds),
    "p95_seconds": ("P95", _seconds),
}


def usage_text(reply: Json, by: str) -> str:
    rows, totals = reply["rows"], reply["totals"]
    if not rows:
        return f"No {by} was called." if totals["runs"] else "No runs."
    shown = {k: v for k, v in _COLUMNS.items() if any(row[k] is not None for row in rows)}
    lines = [
        table(
            (by.upper(), *(title for title, _ in shown.values())),
            [
                (row["key"], *(_known(form, row[name]) for name, (_, form) in shown.items()))
                for row in (*rows, totals | {"key": "Total"})
            ],
        )
    ]
    if reply["omitted_rows"]:
        lines.append(f"The total includes {reply['omitted_rows']:,} more rows; see --limit.")
    if totals["calls_without_tokens"] and by != "tool":
        uncounted = counted(totals["calls_without_tokens"], "model call")
        lines.append(f"The tokens leave out {uncounted} that gave no counts.")
    if totals["unpriced_runs"] and by != "tool":
        unpriced = counted(totals["unpriced_runs"], "run")
        lines.append(
            f"The cost leaves out {unpriced} with no price or count; see `evalkit prices`."
        )
    return "\n".join(lines)
