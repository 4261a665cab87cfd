"""`evalkit audit`."""

from typing import Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, connect, group
from evalkit.domain.terminal import one_line, table

app = group()


@command(app, "audit", example="evalkit audit --action approve --since 2027-01-01")
def audit(
    username: Annotated[str | None, typer.Option(help="Only what this user did.")] = None,
    action: Annotated[str | None, typer.Option(help="Such as create_user or approve.")] = None,
    since: Annotated[str | None, typer.Option(help="A date or time, in UTC by default.")] = None,
    until: Annotated[str | None, typer.Option(help="Only before this date or time.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most events to show.")] = 50,
) -> None:
    """Show the log of admin and review actions, the latest first. For admins."""
    from evalkit.domain.jsontext import Json, as_text

    query = {"username": username, "action": action, "since": since, "until": until}
    events: list[Json] = []
    before = None
    with connect() as api:
        while len(events) < limit:
            wanted = min(limit - len(events), 1000)
            page = api.get("/api/audit", **query, limit=wanted, before=before)
            events += page["events"]
            if (before := page["next_before"]) is None:
                break
    rows = [
        (
            output.when(event["at"]),
            event["username"],
            event["action"],
            event["outcome"],
            one_line(" ".join(f"{k}={as_text(v)}" for k, v in (event["details"] or {}).items())),
        )
        for event in events
    ]
    text = table(("TIME", "USER", "ACTION", "OUTCOME", "DETAILS"), rows) if rows else "No events."
    more = "\nThere are earlier ones; raise --limit." if before else ""
    output.result({"events": events}, text + more)
