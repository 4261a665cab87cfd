import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sqlalchemy import select

from evalkit.client.api import Api
from evalkit.client.login import Login
from evalkit.domain.errors import Conflict, EvalkitError, Unauthenticated
from evalkit.services.keys import Keys
from evalkit.storage.database import Database
from evalkit.storage.tables.agents import agents, remote_evaluators
from tests.support.datasets import write
from tests.support.server import unique
from tests.support.team import PASSWORD, new_user

KEY = "sk-only-the-harness-sees-this"


@pytest.fixture
def harness():
    """Serves /capabilities, and redirects anything else there. `keys` are those that it got."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.keys.append(self.headers["x-api-key"])
            self.send_response(200 if self.path == "/capabilities" else 307)
            self.send_header("location", "/capabilities")
            self.end_headers()
            schema = {"type": "object", "properties": {"question": {"type": "string"}}}
            self.wfile.write(json.dumps({"input_schema": schema}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.keys, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def export_status(server, token):
    with Api(Login(server.url, token)) as exporter:
        try:
            exporter.post("/v1/traces")
        except EvalkitError as refusal:
            return refusal.status
    return 200


def test_a_new_user_has_a_personal_workspace_and_names_are_not_shared(cli, server, dev):
    name = unique("expert")
    create = ("users", "create", "--password-stdin")
    assert cli.error(*create, name, stdin="short") == "a password needs from 8 to 1,024 characters"
    cli.text(*create, name, stdin=PASSWORD)
    own = server.login(name, PASSWORD).get("/api/workspaces")["workspaces"][0]
    assert (own["name"], own["shared"], own["roles"]) == (name, False, ["viewer", "writer"])
    assert name in cli.text("users", "list")
    assert "already a user" in cli.error("workspaces", "create", name.upper())
    assert "already a workspace" in cli.error(*create, dev, stdin=PASSWORD)


def test_changing_a_password_needs_the_current_one_and_ends_logins(cli, server):
    user = new_user(server)
    change = ("users", "password", "--password-stdin")
    assert cli.error(*change, stdin="wrong\nthe new password", token=user.token) == (
        "the current password is wrong"
    )
    cli.text(*change, stdin=f"{PASSWORD}\nthe new password", token=user.token)
    assert "revoked" in cli.error("whoami", token=user.token)
    server.login(user.username, "the new password")


def test_roles_add_up_and_are_listed(cli, team, dev):
    writer, reviewer = team.writer.username, team.reviewer.username
    members = ("workspaces", "members")
    assert cli.text(*members, "add", dev, writer, "--role", "reviewer") == (
        f"{writer} in {dev}: reviewer, writer.\n"
    )
    found = cli.json(*members, "list", dev, "--role", "reviewer", token=team.stranger.token)
    assert [member["username"] for member in found["members"]] == [reviewer, writer]
    assert cli.json(*members, "remove", dev, writer, "--role", "writer")["roles"] == ["reviewer"]
    assert 'unknown role "owner"' in cli.error(*members, "add", dev, writer, "--role", "owner")


def test_an_agent_token_works_only_while_its_minter_may_write_and_the_agent_is_active(
    cli, server, dev
):
    user, ref = new_user(server), f"bot@{dev}"
    role = (dev, user.username, "--role", "writer")
    cli.text("workspaces", "members", "add", *role)
    cli.text("agents", "create", ref, token=user.token)
    token = cli.json("tokens", "create", "--agent", ref, token=user.token)["token"]
    steps = [
        (("workspaces", "members", "remove", *role), 403),
        (("workspaces", "members", "add", *role), 200),
        (("agents", "archive", ref), 403),
        (("agents", "restore", ref), 200),
        (("users", "disable", user.username), 401),
        (("users", "enable", user.username), 200),
    ]
    for command, status in steps:
        cli.text(*command)
        assert export_status(server, token) == status, command


def test_a_disabled_user_is_shut_out_but_the_admin_cannot_be(cli, server):
    user = new_user(server)
    cli.text("users", "disable", user.username)
    assert "revoked" in cli.error("whoami", token=user.token)
    with pytest.raises(Unauthenticated):
        server.login(user.username, PASSWORD)
    assert "cannot be disabled" in cli.error("users", "disable", "admin")


@pytest.mark.parametrize(
    ("noun", "url"), [("agents", "--harness-url"), ("evaluators", "--endpoint")]
)
def test_only_an_admin_sets_a_shared_url_and_archiving_hides(cli, team, dev, harness, noun, url):
    ref, as_writer = f"thing@{dev}", {"token": team.writer.token}
    assert "only an admin" in cli.error(noun, "create", ref, url, harness.url, **as_writer)
    cli.text(noun, "create", "thing", "--workspace", dev, url, harness.url)
    assert "only an admin" in cli.error(noun, "edit", ref, url, f"{harness.url}/2", **as_writer)
    assert cli.run(noun, "edit", ref, url, "", **as_writer).exit_code == 2
    cli.text(noun, "archive", ref, **as_writer)
    assert cli.json(noun, "list", "--workspace", dev)[noun] == []
    assert f"{ref} (archived)" in cli.text(noun, "list", "--workspace", dev, "--archived")
    cli.text(noun, "restore", ref, **as_writer)
    assert cli.json(noun, "list", "--workspace", dev)[noun] == [cli.json(noun, "show", ref)]


def test_a_stored_key_is_encrypted_and_never_returned(cli, server, team, dev, harness, monkeypatch):
    monkeypatch.setenv("THE_KEY", KEY)
    name, key = unique("thing"), ("--api-key-env", "THE_KEY")
    cli.text("agents", "create", f"{name}@{dev}", "--harness-url", harness.url)
    replies = [
        cli.json("agents", "edit", f"{name}@{dev}", *key, token=team.writer.token),
        cli.json("evaluators", "create", f"{name}@{dev}", "--endpoint", harness.url, *key),
    ]
    assert all(reply["has_api_key"] and KEY not in json.dumps(reply) for reply in replies)
    database = Database.open(server.database_url)
    with database.read() as connection:
        for table in (agents, remote_evaluators):
            stored = connection.scalar(select(table.c.api_key).filter_by(name=name))
            assert KEY.encode() not in stored
    database.close()
    with pytest.raises(Conflict, match="stored under another EVALKIT_SECRET_KEY"):
        Keys(bytes(32)).decrypt(stored, "the evaluator")
    assert not cli.json("agents", "edit", f"{name}@{dev}", "--api-key-env", "")["has_api_key"]
    assert "evalkit.yaml" in cli.error("agents", "create", name, *key)
    assert KEY not in cli.error("agents", "create", name, "--api-key-env", KEY)


def test_lint_checks_inputs_against_an_agents_schema(cli, dev, harness, monkeypatch):
    own, shared = unique("bot"), f"bot@{dev}"
    write("d/a.yaml", "- id: a\n  input:\n    question: 42\n- {id: b, input: {question: Fine}}")
    write("evalkit.yaml", f"credentials: {{agents: {{{own}: 'env:OWN_KEY', bot: 'env:OWN_KEY'}}}}")
    monkeypatch.setenv("OWN_KEY", "own key")
    monkeypatch.setenv("THE_KEY", KEY)
    cli.text("agents", "create", own, "--harness-url", harness.url)
    cli.text("agents", "create", shared, "--harness-url", harness.url, "--api-key-env", "THE_KEY")
    for ref in (own, shared):
        assert cli.run("lint", "d", "--agent", ref).stdout == (
            "d/a.yaml:3: input.question does not fit the agent's schema: "
            "42 is not of type 'string'\n1 problem in 2 cases of 1 dataset.\n"
        )
    assert harness.keys == ["own key", KEY]


def test_the_server_calls_no_personal_url_and_follows_no_redirect(cli, api, dev, harness):
    own = cli.json("agents", "create", unique("bot"), "--harness-url", harness.url)["ref"]
    with pytest.raises(Conflict, match="never calls a personal agent"):
        api.get(f"/api/agents/{own}/capabilities")
    cli.text("agents", "create", f"bot@{dev}", "--harness-url", f"{harness.url}/moved")
    with pytest.raises(EvalkitError, match="redirects to /capabilities, and is not followed"):
        api.get(f"/api/agents/bot@{dev}/capabilities")
    assert len(harness.keys) == 1
