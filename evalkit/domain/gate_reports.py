"""A gate for CI: JUnit XML, and Markdown for a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence
from xml.etree import ElementTree

from evalkit.domain import comparison_text as words
from evalkit.domain.jsontext import Json
from evalkit.domain.scorecard_text import cause_text, outcome_counts, rate_text
from evalkit.domain.terminal import counted, one_line, printable, some

_ELEMENTS = {"failed": "failure", "incomplete": "error"}
_MARKS = {"passed": "✅", "failed": "❌", "incomplete": "⚠️"}
_SHOWN_CHECKS = 50

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]")
# Mentions, references, emoji and bare links, which no backslash stops.
_MAGIC = re.compile(r"[@#](?=\w)|:(?=[\w/+-])|(?<=www)(?=\.)")


def junit(gate: Json) -> bytes:
    """A test for each check, so that the report is red exactly when the gate is."""
    experiment, checks = gate["experiment"], gate["checks"]
    name = f"evalkit: {experiment['agent']} on {experiment['dataset']}"
    counts = {"tests": str(len(checks)), "skipped": "0"} | {
        f"{element}s": str(sum(check["status"] == status for check in checks))
        for status, element in _ELEMENTS.items()
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", counts, name=name)
    for check in checks:
        test = ElementTree.SubElement(suite, "testcase", classname=name, name=_xml(check["name"]))
        detail = _xml(check["detail"])
        if element := _ELEMENTS.get(check["status"]):
            ElementTree.SubElement(test, element, message=detail).text = f"{detail}\n{gate['url']}"
        else:
            ElementTree.SubElement(test, "system-out").text = detail
    ElementTree.SubElement(suite, "system-out").text = _xml(words.gate_text(gate))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return document + b"\n"


def _xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))


def markdown(gate: Json) -> str:
    experiment = gate["experiment"]
    checks = sorted(gate["checks"], key=lambda check: check["status"] == "passed")
    rows = [(f"{_MARKS[c['status']]} {c['status']}", c["name"], c["detail"]) for c in checks]
    rate = rate_text(experiment["pass_rate"]) or "none"
    parts = [
        f"## {_MARKS[gate['status']]} evalkit gate {gate['status']}",
        f"[{_plain(words.experiment_text(experiment))}](<{gate['url']}>)",
        _plain(f"Pass rate {rate}: {outcome_counts(experiment['outcomes'])}."),
        _table(("Status", "Check", "Detail"), rows[:_SHOWN_CHECKS], len(rows)),
        *(_comparison(gate["comparison"]) if gate["comparison"] else ()),
    ]
    if groups := gate["failure_groups"]:
        causes = map(_cause, groups[: words.SHOWN_CASES])
        parts += ["### Failures by cause", _table(("Runs", "Cause", "Cases"), causes, len(groups))]
    return "\n\n".join(parts) + "\n"


def _cause(group: Json) -> tuple[str, ...]:
    cases = some([run["case_id"] for run in group["examples"]], group["cases"], 3)
    return f"{group['runs']:,}", cause_text(group), cases


def _comparison(found: Json) -> Iterator[str]:
    yield f"### Against {_plain(words.experiment_text(found['base']))}"
    yield f"**{_plain(words.headline(found))}**"
    if found["notes"]:
        yield "\n".join(f"- {_plain(note)}" for note in found["notes"])
    if regressed := found["regressed"][: words.SHOWN_CASES]:
        header = ("Regressed case", "Passes", "Why", "First difference")
        yield _table(header, map(_regressed, regressed), found["regressed_cases"])
    if fixed := [case["case_id"] for case in found["fixed"]]:
        total = found["fixed_cases"]
        yield _plain(f"Fixed {counted(total, 'case')}: {some(fixed, total, words.SHOWN_CASES)}.")
    if changes := list(words.change_rows(found)):
        yield _table([name.capitalize() for name in words.CHANGES_HEADER], changes, len(changes))


def _regressed(case: Json) -> tuple[str, ...]:
    parting = [
        f"{words.step_text(first['new'])}, where the base had {words.step_text(first['base'])}"
        for first in case["divergences"][:1]
    ]
    return case["case_id"], words.passes_text(case), "; ".join(case["reasons"]), "".join(parting)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], total: int) -> str:
    lines = [f"| {' | '.join(map(_plain, row))} |" for row in (header, *rows)]
    more = [f"\nAnd {total - len(lines) + 1:,} more."] if total >= len(lines) else []
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:], *more])


def _plain(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", printable(one_line(text, 500)))
    return _MAGIC.sub(r"\g<0>&#8203;", escaped)
