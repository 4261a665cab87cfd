import pytest

from evalkit.domain.errors import Unauthenticated
from tests.support.model import MockModel
from tests.support.server import Server
from tests.support.team import new_user

NEW_KEY = "a new secret key that is long"


def test_a_password_is_reset_from_the_shell_while_serving(server, shell):
    user = new_user(server)
    reset = ("reset-password", user.username, "--password-stdin")
    assert "8 to 1,024 characters" in shell("error", server, *reset, stdin="short\n")
    shell("text", server, *reset, stdin="a fresh password\n")
    with pytest.raises(Unauthenticated):
        user.get("/api/whoami")
    server.login(user.username, "a fresh password").close()
    [event] = server.admin.get("/api/audit", limit=1)["events"]
    assert (event["action"], event["details"]) == ("reset_password", {"username": user.username})
    unknown = ("reset-password", "nobody", "--password-stdin")
    assert 'there is no user "nobody"' in shell("error", server, *unknown, stdin="x" * 9)


def test_stored_keys_work_after_the_secret_key_is_rotated(tmp_path, new_database, shell):
    server, file = Server(tmp_path, new_database()), tmp_path / "data" / "secret.key"
    with MockModel() as harness:
        harness.RequestHandlerClass = recording_keys(harness.RequestHandlerClass, seen := [])
        with server, server.login() as api:
            api.post("/api/workspaces", {"name": "dev"})
            agent = {"name": "bot", "workspace": "dev", "harness_url": harness.url}
            api.post("/api/agents", agent | {"api_key": "the-harness-key"})
            assert "stop every evalkit server" in shell("error", server, "rotate-key")
            server.stop()
        first = file.read_text()
        assert shell("json", server, "rotate-key") == {"stored_keys": 1, "key_file": str(file)}
        assert file.read_text() != first
        assert file.stat().st_mode & 0o777 == 0o600

        rotate = ("rotate-key", "--key-stdin")
        server.environment["EVALKIT_SECRET_KEY"] = first
        assert "under another EVALKIT_SECRET_KEY" in shell("error", server, *rotate, stdin=NEW_KEY)
        server.environment["EVALKIT_SECRET_KEY"] = file.read_text()
        file.unlink()
        assert "pipe the new one to --key-stdin" in shell("error", server, "rotate-key")
        for _ in ("once", "again, as after a crash"):
            assert shell("json", server, *rotate, stdin=NEW_KEY)["key_file"] is None
        server.environment["EVALKIT_SECRET_KEY"] = NEW_KEY
        with server, server.login() as api:
            api.get("/api/agents/bot@dev/capabilities")
    assert seen == ["the-harness-key"]


def test_a_key_that_was_copied_into_the_settings_is_rotated_there_too(tmp_path, shell):
    file = tmp_path / "data" / "secret.key"
    with Server(tmp_path) as server:
        server.stop()
    server.environment["EVALKIT_SECRET_KEY"] = file.read_text()
    assert "pipe the new one to --key-stdin" in shell("error", server, "rotate-key")
    said = shell("text", server, "rotate-key", "--key-stdin", stdin=NEW_KEY)
    assert "Set EVALKIT_SECRET_KEY to it" in said
    assert file.read_text() == NEW_KEY


def test_a_damaged_database_is_named(tmp_path, shell):
    server = Server(tmp_path)
    server.data_dir.mkdir(exist_ok=True)
    (server.data_dir / "evalkit.db").write_text("not a database" * 100)
    assert "evalkit.db: file is not a database" in shell("error", server, "compact")


def recording_keys(handler, seen):
    class Recording(handler):
        def do_GET(self):
            seen.append(self.headers["x-api-key"])
            self.send_response(200)
            self.send_header("content-length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

    return Recording
