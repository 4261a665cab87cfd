import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from evalkit.client.login import Login, call_timeout, config_path, current_login, store_login
from evalkit.domain import times
from evalkit.domain.errors import EvalkitError, Invalid, Throttled, Unauthenticated
from evalkit.domain.version import VERSION
from evalkit.storage.database import Database
from evalkit.storage.tables.identity import login_failures, tokens
from tests.support.cli import Cli
from tests.support.server import unique
from tests.support.team import PASSWORD, new_user


def log_in(server, username, password=PASSWORD):
    options = ("--url", server.url, "--username", username, "--password-stdin")
    return Cli().run("login", *options, stdin=f"{password}\r\n")


def let_time_pass(server, statement):
    database = Database.open(server.database_url)
    with database.write() as connection:
        connection.execute(statement)
    database.close()


def test_a_login_is_stored_for_its_owner_alone_and_the_next_replaces_it(server, team):
    for user in (team.writer, team.viewer):
        assert log_in(server, user.username).exit_code == 0
        me = Cli().json("whoami")
        assert (me["url"], me["username"], me["admin"]) == (server.url, user.username, False)
    assert round((times.from_iso(me["expires_at"]) - time.time_ns()) / times.DAY) == 30
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (config_path(), config_path().parent)]
    assert modes == [0o600, 0o700]
    assert PASSWORD not in config_path().read_text()


def test_a_wrong_name_or_password_gets_one_answer_and_stores_nothing(server, team):
    for name in (team.stranger.username, unique("nobody")):
        assert log_in(server, name, "wrong").stderr == "error: wrong username or password\n"
    assert not config_path().exists()


def test_the_environment_comes_first_and_a_stored_login_goes_only_to_its_server(monkeypatch):
    assert Cli().error("whoami").startswith("you are not logged in; run `evalkit login")
    store_login(Login("https://one.example", "stored"))
    assert current_login() == Login("https://one.example", "stored")
    monkeypatch.setenv("EVALKIT_SERVER_URL", "https://two.example/")
    with pytest.raises(Unauthenticated):
        current_login()
    monkeypatch.setenv("EVALKIT_TOKEN", "given\n")
    assert current_login() == Login("https://two.example", "given")


def test_a_damaged_config_file_or_timeout_is_named(monkeypatch):
    store_login(Login("https://one.example", "stored"))
    config_path().write_text("url = ")
    assert Cli().error("whoami").endswith("run `evalkit login --url URL` to replace it")
    assert call_timeout() == 120
    monkeypatch.setenv("EVALKIT_TIMEOUT", "2.5")
    assert call_timeout() == 2.5
    monkeypatch.setenv("EVALKIT_TIMEOUT", "2m")
    with pytest.raises(Invalid, match="EVALKIT_TIMEOUT must be a number of seconds"):
        call_timeout()


def test_the_client_and_the_server_give_their_version(cli, api):
    assert cli.text("--version") == f"evalkit {VERSION}\n"
    assert api.get("/api/cli")["version"] == VERSION


def test_an_expired_login_is_refused(server, cli):
    user = new_user(server)
    expiry = times.from_iso(user.get("/api/whoami")["expires_at"])
    ours = tokens.c.expires_at.between(expiry, expiry + 999)
    let_time_pass(server, update(tokens).where(ours).values(expires_at=time.time_ns()))
    assert cli.error("whoami", token=user.token) == "the login has expired; run `evalkit login`"


def test_wrong_passwords_are_throttled_for_that_name_alone(server, team):
    user = new_user(server)

    def mistype(_):
        with pytest.raises(EvalkitError) as refusal:
            server.login(user.username, "wrong")
        return refusal.value.status

    started = time.monotonic()
    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(mistype, range(14)))
    assert set(statuses) == {401, 429}
    assert 10 <= statuses.count(401) <= 10 + (time.monotonic() - started) // 6
    with pytest.raises(Throttled, match=r"too many wrong passwords; try again in \d s"):
        server.login(user.username, PASSWORD)
    assert user.get("/api/whoami")["username"] == user.username
    server.login(team.viewer.username, PASSWORD)
    earlier = login_failures.c.forgiven_at - 6 * times.SECOND
    let_time_pass(server, update(login_failures).values(forgiven_at=earlier))
    server.login(user.username, PASSWORD)
