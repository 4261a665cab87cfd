"""What `evalkit traces check` prints."""

from collections.abc import Iterator
from typing import Any

from evalkit.cli import output
from evalkit.domain.terminal import counted, dollars, one_line, table

Json = dict[str, Any]

_MAX_INDENT = 16
_HEAD, _TAIL = 150, 50
_STEP_WIDTH = 160


def arrivals_text(reply: Json) -> str:
    sections = []
    if sessions := reply["sessions"]:
        header = ("SESSION", "STARTED", "SOURCE", "SPANS", "MODEL CALLS", "TOOL CALLS", "QUESTION")
        rows = [
            (
                run["run_id"],
                output.when(run["started_at"]),
                *(run[name] for name in ("source", "spans", "llm_calls", "tool_calls")),
                one_line(run["question"], 40),
            )
            for run in sessions
        ]
        sections.append(f"The latest sessions of {reply['agent']}:\n\n{table(header, rows)}")
        sections.append(f"Look into one with `evalkit traces check {reply['agent']} SESSION`.")
    return "\n\n".join([*sections, *_findings(reply)])


def session_text(check: Json, everything: bool) -> str:
    if check["session_id"] is None:
        return "\n\n".join(_findings(check))
    spans, version = check["spans"], check["mapping_version"]
    traces = counted(len({span["trace_id"] for span in spans}), "trace")
    title = (
        f'Session "{one_line(check["session_id"], 400)}" of {check["agent"]}: '
        f"{counted(len(spans), 'span')} in {traces}, "
        + (f"read with mapping version {version}." if version else "read with the new mapping.")
    )
    if moves := check["moves_to"]:
        title += f"\nThis mapping puts them in: {one_line(', '.join(moves), 400)}"
    sections = [title, _tree(spans, everything), _trajectory(check["trajectory"], everything)]
    return "\n\n".join([*sections, *(list(_findings(check)) or ["No gaps were found."])])


def _tree(spans: list[Json], everything: bool) -> str:
    merged_into = {span["merged_into"] for span in spans}
    named = {span["span_id"]: span["session_id"] for span in spans}
    rows = []
    for span in spans:
        names_a_session = span["session_id"] not in (None, named.get(span["parent_id"]))
        detail = _detail(span, span["span_id"] in merged_into, names_a_session)
        rows.append((_label(span), span["span_id"], span["kind"], span["rule"], detail))
    lines = table(("SPAN", "ID", "READ AS", "RULE", ""), rows).split("\n")
    return _abridged(lines, everything)


def _label(span: Json) -> str:
    depth = span["depth"]
    indent = "· " * min(depth, _MAX_INDENT) + (f"({depth} deep) " if depth > _MAX_INDENT else "")
    return indent + one_line(span["name"] or "(no name)", 48)


def _detail(span: Json, has_doubles: bool, names_a_session: bool) -> str:
    tokens = [
        f"{span[f'{name}_tokens']:,} {word}"
        for name, word in (("prompt", "in"), ("cached", "cached"), ("completion", "out"))
        if span[f"{name}_tokens"] is not None
    ]
    wrapper = span["kind"] in ("model", "tool") and not (span["counted"] or span["merged_into"])
    details = [
        one_line(span["model"] or span["tool"] or "", 48),
        *tokens,
        span["merged_into"] and f"one call with {span['merged_into']}",
        has_doubles and "counted once",
        wrapper and "only wraps others",
        names_a_session and f"session {one_line(span['session_id'], 48)}",
        span["parent_id"] and not span["depth"] and f"parent {span['parent_id']} is not here",
        span["log_records"] and counted(span["log_records"], "log record"),
        span["truncated"] and "truncated",
        span["error"] and f"failed: {one_line(span['error'], 60)}",
    ]
    return ", ".join(detail for detail in details if detail)


def _trajectory(trajectory: Json | None, everything: bool) -> str:
    from evalkit.domain.trajectories import totals
    from evalkit.domain.transcript import entries

    if trajectory is None:
        return "The spans make no trajectory."
    total = totals(trajectory)
    figures = [counted(len(trajectory["steps"]), "step")]
    if total.prompt_tokens is not None and total.completion_tokens is not None:
        figures.append(f"{total.prompt_tokens:,} tokens in and {total.completion_tokens:,} out")
    if total.cost_usd is not None:
        figures.append(dollars(total.cost_usd))
    lines = entries(trajectory, None if everything else _STEP_WIDTH)
    return f"Trajectory: {', '.join(figures)}\n{_abridged(lines, everything)}"


def _abridged(lines: list[str], everything: bool) -> str:
    if not everything and (hidden := len(lines) - _HEAD - _TAIL) > 1:
        lines = [*lines[:_HEAD], f"[… {hidden:,} more; --full shows them …]", *lines[-_TAIL:]]
    return "\n".join(lines)


def _findings(reply: Json) -> Iterator[str]:
    for gap in reply["gaps"]:
        yield f"! {one_line(gap['cause'], 2000)}\n  {one_line(gap['mend'], 2000)}"
    for refusal in reply["refusals"]:
        whose = "" if refusal["this_agent"] else " (sender unknown, so perhaps not yours)"
        told = f"\n  The sender was told: {one_line(m, 400)}" if (m := refusal["message"]) else ""
        yield (
            f"! Refused {counted(refusal['count'], 'time')}, last at "
            f"{output.when(refusal['last_at'])}: {refusal['cause']}{whose}.{told}\n"
            f"  {refusal['mend']}"
        )
