"""Finds the failed attempts at a tool call where no call id ties them to the last attempt."""

from collections import Counter
from collections.abc import Callable

from evalkit.collector.sessions.digest import Facts, by_start
from evalkit.domain import jsontext
from evalkit.domain.jsontext import Json

Arguments = Callable[[Facts], Json | None]


def find_retries(
    calls: list[Facts], tools: list[Facts], inside: dict[Facts, Facts], arguments: Arguments
) -> dict[Facts, Facts]:
    """From each failed attempt to the run that took its place.

    A tool is retried when it runs more often than a reply asked, and starts again after it failed.
    Agents that work side by side blur which reply a run answers, so it must also run more often
    than all the replies asked.
    """
    spare = Counter((inside.get(tool), tool.name) for tool in tools)
    spare.subtract((inside.get(call), name) for call in calls for _, name in call.issued)
    if max(spare.values()) <= 0:
        return {}
    ids = {call_id for call in calls for call_id, _ in call.issued} - {""}
    asked = Counter((call, name) for call in calls for _, name in call.issued)
    retries: dict[Facts, Facts] = {}
    for (call, name), runs in _after_each_reply(calls, tools, inside).items():
        agents_tool = (inside.get(call), name)
        most = min(len(runs) - asked[call, name], spare[agents_tool])
        failed = [r for r in runs[:-1] if r.failed and r.end <= runs[-1].start]
        failed = [run for run in failed if run.call_id not in ids]
        if asked[call, name] and most > 0 and failed:
            retries |= (found := _successors(failed, runs, most, arguments))
            spare[agents_tool] -= len(found)
    return retries


def _after_each_reply(
    calls: list[Facts], tools: list[Facts], inside: dict[Facts, Facts]
) -> dict[tuple[Facts, str], list[Facts]]:
    """Each tool's runs in order, under the last model call that their agent started before."""
    latest: dict[Facts | None, Facts] = {}
    runs: dict[tuple[Facts, str], list[Facts]] = {}
    is_tool = set(tools).__contains__
    for item in sorted(calls + tools, key=lambda item: (item.start, is_tool(item), by_start(item))):
        if not is_tool(item):
            latest[inside.get(item)] = item
        elif call := latest.get(inside.get(item)):
            runs.setdefault((call, item.name), []).append(item)
    return runs


def _successors(
    failed: list[Facts], runs: list[Facts], most: int, arguments: Arguments
) -> dict[Facts, Facts]:
    """Those that were run again with the same arguments are chosen first."""
    given = {run: jsontext.dumps(arguments(run), sort_keys=True) for run in runs}
    last = {text: run for run, text in given.items()}
    chosen = dict.fromkeys(sorted(failed, key=lambda run: last[given[run]] is run)[:most])
    return {run: runs[-1] if last[given[run]] in chosen else last[given[run]] for run in chosen}
