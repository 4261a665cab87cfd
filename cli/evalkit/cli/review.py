"""`evalkit review`."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, connect, group
from evalkit.cli.datasets import Dataset, State, Tags, list_cases, state_words
from evalkit.client.routes import path
from evalkit.domain.errors import Conflict, Invalid, NotFound
from evalkit.domain.terminal import counted, one_line, table

if TYPE_CHECKING:
    from evalkit.client.api import Api

app = group("Move shared cases through review.")

CaseId = Annotated[str, typer.Argument(help="The case's id.")]
CaseIds = Annotated[
    list[str] | None, typer.Argument(help="Or choose cases with --state, --tag or --all.")
]
Everything = Annotated[bool, typer.Option("--all", help="Every case of the dataset or split.")]
Note = Annotated[str, typer.Option("--note", "--comment", "-m", help="Kept with the decision.")]
Hashes = Annotated[
    list[str] | None,
    typer.Option(
        "--hash",
        help="Refuse unless the case is still as `review show` printed it with this hash; one for "
        "each case.",
    ),
]

_SHORTEST_HASH = 8
_MOST_SHOWN = 50


@command(app, "request", example="evalkit review request finance@dev late-refund --reviewer expert")
def request(
    dataset: Dataset,
    case_ids: CaseIds = None,
    reviewer: Annotated[str, typer.Option(help="Whom to ask; by default any reviewer.")] = "",
    note: Note = "",
    state: State = None,
    tag: Tags = None,
    everything: Everything = False,
) -> None:
    """Ask for cases to be reviewed."""
    with connect() as api:
        ref, cases = _chosen(api, dataset, case_ids, state, tag, everything)
        body = {"cases": [{"id": id} for id in cases], "note": note, "reviewer": reviewer}
        _report(api.post(path("/api/datasets/{}/review/request", ref), body))


def _decision(action: str, about: str, example: str) -> None:
    def decide(
        dataset: Dataset,
        case_ids: CaseIds = None,
        note: Note = "",
        hashes: Hashes = None,
        state: State = None,
        tag: Tags = None,
        everything: Everything = False,
    ) -> None:
        from evalkit.client.seen import Seen

        with connect() as api:
            ref, current = _chosen(api, dataset, case_ids, state, tag, everything)
            seen = Seen(api, ref)
            if hashes:
                _check_hashes(ref, case_ids or [], hashes, current)
            else:
                looks = {id: seen.get(id) for id in current}
                if (unseen := [id for id in current if not looks[id]]) and _at_a_terminal():
                    current |= _show_and_ask(api, ref, unseen, action)
                current |= {id: hash for id, hash in looks.items() if hash}
            cases = [{"id": id, "review_hash": hash} for id, hash in current.items()]
            route = path("/api/datasets/{}/review/{}", ref, action)
            _report(api.post(route, {"cases": cases, "note": note}))
        with suppress(OSError):
            for id in current:
                seen.forget(id)

    decide.__doc__ = f"""{about} Reviewers only.

    If you looked at a case with `evalkit review show` and it has changed since, nothing is
    recorded for any of the cases. At a terminal, it first shows you the others and asks.
    """
    command(app, action, f"evalkit review {action} finance@dev late-refund{example}")(decide)


_decision("approve", "Approve cases, which promotes them if the workspace is linked.", "")
_decision("request-changes", "Ask for cases to be edited.", ' --note "Say which order."')


@command(app, "queue", example="evalkit review queue --mine")
def queue(
    dataset: Annotated[str | None, typer.Argument(help="Only this dataset's.")] = None,
    workspace: Annotated[str | None, typer.Option(help="Only this workspace's.")] = None,
    mine: Annotated[
        bool, typer.Option("--mine", help="Only what you may decide and nobody else was asked to.")
    ] = False,
) -> None:
    """List the cases that wait for a reviewer, oldest first."""
    with connect() as api:
        reply = api.get("/api/review/queue", dataset=dataset, workspace=workspace, mine=mine)
    rows = [
        (
            case["dataset"],
            case["id"],
            case["requested_by"],
            case["reviewer"] or "any",
            output.when(case["requested_at"]),
            one_line(case["note"], 50),
        )
        for case in reply["cases"]
    ]
    header = ("DATASET", "CASE", "FROM", "REVIEWER", "SINCE", "NOTE")
    output.result(reply, table(header, rows) if rows else "No case is waiting for review.")


@command(app, "show", example="evalkit review show finance@dev late-refund")
def show(dataset: Dataset, case_id: CaseId) -> None:
    """Show a case: its state, content, overlays, changes since approval, history and comments."""
    from evalkit.cli.case_page import describe
    from evalkit.client.seen import Seen

    with connect() as api:
        page = api.get(path("/api/datasets/{}/cases/{}", dataset, case_id))
        reviewed = page["dataset"]["extends"] or page["dataset"]["name"]
        seen = Seen(api, f"{reviewed}@{page['dataset']['workspace']}")
    output.result(page, describe(case_id, page))
    if page["case"] and page["case"]["review_hash"]:
        seen.put(case_id, page["case"]["review_hash"])


@command(app, "comment", example='evalkit review comment finance@dev late-refund "Is 40 right?"')
def comment(
    dataset: Dataset, case_id: CaseId, text: Annotated[str, typer.Argument(help="The comment.")]
) -> None:
    """Comment on a case."""
    with connect() as api:
        added = api.post(
            path("/api/datasets/{}/cases/{}/comments", dataset, case_id), {"text": text}
        )
    output.result(added, f"Added comment {added['id']}.")


@command(app, "resolve", example="evalkit review resolve finance@dev late-refund 12")
def resolve(
    dataset: Dataset,
    case_id: CaseId,
    comment_id: Annotated[int, typer.Argument(help="As `evalkit review show` lists it.")],
) -> None:
    """Mark a comment resolved, as its author or a reviewer."""
    route = path("/api/datasets/{}/cases/{}/comments/{}/resolve", dataset, case_id, comment_id)
    with connect() as api:
        output.result(api.post(route), f"Resolved comment {comment_id}.")


def _chosen(
    api: "Api",
    dataset: str,
    case_ids: list[str] | None,
    state: str | None,
    tags: list[str] | None,
    everything: bool,
) -> tuple[str, dict[str, str]]:
    """The dataset's reference, and by id the current review hash of each chosen case."""
    if not (case_ids or state or tags or everything):
        raise Invalid("name the cases, or choose them with --state, --tag or --all")
    ids = case_ids or []
    found: dict[str, str] = {}
    # A hundred ids at a time, since they travel in the URL.
    for some in [ids[start : start + 100] for start in range(0, len(ids), 100)] or [[]]:
        reply = list_cases(api, dataset, case_id=some, state=state, tag=tags)
        found |= {case["id"]: case["review_hash"] for case in reply["cases"]}
    if not found:
        raise NotFound(f"no case is chosen; see `evalkit datasets list {dataset}`")
    return reply["dataset"]["ref"], found


def _at_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _show_and_ask(api: "Api", ref: str, ids: list[str], action: str) -> dict[str, str]:
    """The review hashes of those shown. What was read elsewhere may have been edited since."""
    from evalkit.cli.case_page import describe

    shown = {}
    for id in ids[:_MOST_SHOWN]:
        page = api.get(path("/api/datasets/{}/cases/{}", ref, id))
        output.note(f"{describe(id, page)}\n")
        if page["case"]:
            shown[id] = page["case"]["review_hash"]
    rest = f", and {len(ids) - _MOST_SHOWN:,} more unread" if ids[_MOST_SHOWN:] else ""
    verb = "Approve" if action == "approve" else "Request changes to"
    if not typer.confirm(f"{verb} {counted(len(shown), 'case')} as shown{rest}?", err=True):
        raise Invalid("nothing was recorded")
    return shown


def _check_hashes(ref: str, ids: list[str], hashes: list[str], current: dict[str, str]) -> None:
    from evalkit.domain.review import stale_message

    if len(hashes) != len(ids) or min(map(len, hashes)) < _SHORTEST_HASH:
        raise Invalid(f"give one --hash, of {_SHORTEST_HASH} digits or more, for each case id")
    for id, given in zip(ids, hashes, strict=True):
        if current.get(id) and not current[id].startswith(given.lower()):
            raise Conflict(stale_message(ref, id))


def _report(reply: dict[str, Any]) -> None:
    lines = [
        f"{c['id']}: {state_words(c['state'])} at {c['review_hash'][:12]}" for c in reply["cases"]
    ]
    if reply["promoted_to"]:
        lines.append(f"Promoted {counted(len(lines), 'case')} to {reply['promoted_to']}.")
    output.result(reply, "\n".join(lines))
