"""A trajectory as plain text, for people and for the judge."""

from collections.abc import Iterator

from evalkit.domain.jsontext import Json
from evalkit.domain.trajectories import (
    arguments_of,
    call_text,
    error_of,
    extra,
    results_of,
    subagents_by_id,
    take_called,
    text_of,
)


def transcript(trajectory: Json, *, width: int | None = None) -> str:
    """Each message, call and result is cut openly to `width` characters.

    Their later lines are indented, so that no text can pass for a step. Pass the result through
    `terminal.printable` before printing it.
    """
    return "\n".join(entries(trajectory, width))


def entries(trajectory: Json, width: int | None = None) -> list[str]:
    """The transcript's messages, calls and results, one by one."""
    lines = list(_lines(trajectory, "", width))
    if extra(trajectory, "truncated"):
        lines.append("(The exporter dropped or cut parts of this trace.)")
    if extra(trajectory, "content_captured") is False:
        lines.append("(The trace holds no message content.)")
    return lines


def shorten(text: str, width: int | None) -> str:
    """Keep both ends, and say how much is gone."""
    if width is None or len(text) <= width:
        return text
    head = width * 2 // 3
    gap = len(text) - width
    return f"{text[:head]} [… {gap:,} characters left out …] {text[head + gap :]}"


def _lines(trajectory: Json, indent: str, width: int | None) -> Iterator[str]:
    def line(label: str, text: str) -> str:
        return indent + f"\n{indent}      ".join(f"{label} {shorten(text, width)}".splitlines())

    def nested(subagent: Json) -> Iterator[str]:
        yield line("    sub-agent", subagent["agent"]["name"] + ":")
        yield from _lines(subagent, indent + "        ", width)

    subagents = subagents_by_id(trajectory)
    for step in trajectory["steps"]:
        yield line(f"[{step['step_id']}] {step['source']}:", text_of(step["message"])).rstrip()
        if step.get("reasoning_content"):
            yield line("    thinks:", step["reasoning_content"])
        names = {}
        for call in step.get("tool_calls") or ():
            names[call["tool_call_id"]] = call["function_name"]
            yield line("    calls", call_text(call["function_name"], arguments_of(call)))
        for subagent in take_called(step, subagents):
            yield from nested(subagent)
        for result in results_of(step):
            name = names.get(result.get("source_call_id"), "the environment")
            content, error = text_of(result.get("content")), error_of(result)
            if error is None:
                yield line(f"    {name} returns:", content).rstrip()
            else:
                detail = content if error in content else f"{error} {content}".rstrip()
                yield line(f"    {name} fails:", detail)
    for unreferenced in subagents.values():
        yield from nested(unreferenced)
