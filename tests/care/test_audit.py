import json

from evalkit.rpc.catalog import all_methods
from evalkit.services.audit import ALSO_AUDITED
from tests.support.datasets import listed
from tests.support.server import unique
from tests.support.team import PASSWORD


def new_admin(server):
    name = unique("admin")
    server.admin.post("/api/users", {"username": name, "password": PASSWORD, "admin": True})
    with server.login(name, PASSWORD) as api:
        return name, api.login.token


def test_every_name_that_is_audited_exists():
    names = {name for m in all_methods() for name in (m.name, m.containing_service.name)}
    assert names >= ALSO_AUDITED


def test_admin_actions_are_listed_latest_first_and_reads_are_not(cli, server, team):
    (name, token), workspace = new_admin(server), unique("dev")
    cli.text("workspaces", "create", workspace, token=token)
    cli.error("workspaces", "create", workspace, token=token)
    member = team.viewer.username
    cli.text("workspaces", "members", "add", workspace, member, "--role", "writer", token=token)
    cli.text("users", "list", token=token)
    events = cli.json("audit", "--username", name)["events"]
    assert [(e["action"], e["outcome"], e["details"]) for e in events] == [
        ("add_member", "done", {"workspace": workspace, "username": member, "roles": ["writer"]}),
        ("create_workspace", "refused", None),
        ("create_workspace", "done", {"name": workspace}),
    ]
    page = server.admin.get("/api/audit", username=name, limit=2)
    rest = server.admin.get("/api/audit", username=name, before=page["next_before"])
    assert (page["events"] + rest["events"], rest["next_before"]) == (events, None)
    text = cli.text("audit", "--username", name, "--action", "create_workspace", "--limit", 1)
    assert text.splitlines()[1].split()[3:] == [name, "create_workspace", "refused"]
    assert text.endswith("There are earlier ones; raise --limit.\n")
    assert cli.text("audit", "--username", name, "--until", "2020-01-01") == "No events.\n"


def test_an_approval_is_recorded_with_the_hash_that_was_seen(cli, api, team, dev):
    dataset = {"name": "support", "cases": [{"id": "late", "input": "When?"}]}
    api.post("/api/sync", {"workspace": dev, "datasets": [dataset]})
    cli.text("review", "approve", f"support@{dev}", "late", token=team.reviewer.token)
    [event] = cli.json("audit", "--limit", 1)["events"]
    assert (event["username"], event["action"]) == (team.reviewer.username, "approve")
    seen = {"id": "late", "review_hash": listed(api, f"support@{dev}")["late"]["hash"]}
    assert event["details"] == {"dataset": f"support@{dev}", "cases": [seen]}


def test_no_secret_is_recorded(cli, server, dev, monkeypatch):
    (name, token), secret = new_admin(server), unique("secret")
    monkeypatch.setenv("KEY", secret)
    cli.text("users", "create", unique("user"), "--password-stdin", stdin=secret, token=token)
    url = f"https://bot.internal/v1?key={secret}"
    create = ("agents", "create", f"bot@{dev}", "--harness-url")
    cli.error(*create, f"https://bot:{secret}@bot.internal", token=token)
    cli.text(*create, url, "--api-key-env", "KEY", token=token)
    minted = cli.json("tokens", "create", "--agent", f"bot@{dev}", "--name", token, token=token)
    cli.error("tokens", "revoke", minted["token"], token=token)
    events = cli.json("audit", "--username", name)["events"]
    assert len(events) == 5
    assert not any(text in json.dumps(events) for text in (secret, token, minted["token"]))
    assert events[2]["details"]["harness_url"] == "https://bot.internal/v1"
