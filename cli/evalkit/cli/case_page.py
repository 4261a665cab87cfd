"""A case's page, as `evalkit review show` prints it."""

from textwrap import indent

from evalkit.cli import output
from evalkit.cli.datasets import author, state_words
from evalkit.domain import yamltext
from evalkit.domain.cases import filled
from evalkit.domain.jsontext import Json

_ORIGINS = {"decision": "", "carry_over": " (carried over)", "promotion": " (by promotion)"}


def describe(case_id: str, page: Json) -> str:
    case = page["case"] or page["versions"][-1]
    twin = case.get("twin")
    facts = {
        "Case": f"{case_id} in {page['dataset']['ref']}",
        "State": state_words(case["state"]) if page["case"] else "Pruned",
        "Version": case["version"],
        "Hash": (case.get("review_hash") or case["hash"])[:12],
        "Tags": ", ".join(case["tags"]) or None,
        "Timeout": case["timeout"] and f"{case['timeout']:g} s",
        "Twin": twin and twin["label"],
    }
    sections = {"Content": yamltext.dumps(filled(case["content"]))}
    for overlay in page["overlays"]:
        sections[f"Overlay {overlay['dataset']}"] = yamltext.dumps(overlay["evaluators"])
    sections["Changes since the last approval"] = page["diff"]
    sections["Changelog"] = _changelog(page)
    sections["Comments"] = "\n".join(map(_comment, page["comments"]))
    parts = [f"{title}\n{_inset(body)}" for title, body in sections.items() if body]
    return "\n\n".join([output.fields(facts), *parts])


def _changelog(page: Json) -> str:
    lines = []
    for change in page["changelog"]:
        sync = change["dataset_version"]
        line = f"Version {change['version']} {change['action']} by {author(sync)}"
        lines.append((sync["created_at"], line))
    for event in page["events"]:
        asked = f" for {event['reviewer']}" if event["reviewer"] else ""
        line = f"{state_words(event['state'])} by {event['username']}{asked}"
        note = f"\n{_inset(event['note'])}" if event["note"] else ""
        lines.append((event["created_at"], f"{line}{_ORIGINS[event['origin']]}{note}"))
    lines.sort(key=lambda entry: entry[0])
    return "\n".join(f"{output.when(time)}  {line}" for time, line in lines)


def _comment(comment: Json) -> str:
    resolved = f", resolved by {comment['resolved_by']}" if comment["resolved_by"] else ""
    about = f"on version {comment['version']}, {output.when(comment['created_at'])}{resolved}"
    return f"{comment['id']}. {comment['author']} {about}\n{_inset(comment['text'])}"


def _inset(text: str) -> str:
    return indent(text.rstrip("\n"), "  ")
