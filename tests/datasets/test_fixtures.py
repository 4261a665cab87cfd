import hashlib
import http.client
import os
from pathlib import Path

import pytest

from evalkit.client.fixtures import fetch_fixture
from evalkit.domain.cases import Case
from evalkit.domain.errors import Conflict, Invalid, NotFound, Unauthenticated
from tests.support.datasets import listed, write
from tests.support.server import unique


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def declare(name, content, context="A board pack."):
    write("evalkit.yaml", "cases: eval/cases\nfixtures: eval/fixtures\n")
    write("eval/fixtures/pack.pdf", content)
    registry = f"fixtures:\n- key: pack.pdf\n  sha256: {sha256(content)}\n  context: {context}\n"
    write(f"eval/cases/{name}/fixtures.yaml", registry)
    write(f"eval/cases/{name}/cases/board.yaml", "- {id: a, input: Q, fixtures: [pack.pdf]}\n")
    write(f"eval/cases/{name}/cases/plain.yaml", "- {id: b, input: Q}\n")


def fixture_of(api, dataset):
    return Case.from_api(listed(api, dataset, content=True)["a"]).fixtures[0]


@pytest.mark.parametrize("size", [0, 4, 5_000_000])
def test_a_fixture_is_uploaded_once_for_every_workspace_and_fetched_intact(cli, api, dev, size):
    name, content = unique("board"), os.urandom(size)
    declare(name, content)
    first = cli.run("sync")
    assert "0.0 MB" not in first.stderr
    assert size < 1e6 or first.stderr.startswith("Uploading pack.pdf (5.0 MB)\n")
    second = cli.run("sync", "--workspace", dev)
    assert (second.exit_code, second.stderr) == (0, "")
    assert listed(api, name)["a"]["fixtures"] == ["pack.pdf"]
    fixture = fixture_of(api, f"{name}@{dev}")
    file = fetch_fixture(api, fixture)
    assert (file.name, file.read_bytes(), fixture.context) == ("pack.pdf", content, "A board pack.")


def test_a_cached_fixture_that_an_agent_changed_is_fetched_again(cli, api):
    declare(name := unique("board"), b"original")
    cli.text("sync")
    file = fetch_fixture(api, fixture_of(api, name))
    file.chmod(0o600)
    file.write_bytes(b"scribbled on")
    assert fetch_fixture(api, fixture_of(api, name)).read_bytes() == b"original"


def test_new_bytes_or_context_reversion_only_the_cases_that_use_the_fixture(cli, api):
    declare(name := unique("board"), b"first")
    cli.text("sync")
    old = fixture_of(api, name)
    for content, context in (b"second", "A board pack."), (b"second", "Revised."):
        declare(name, content, context)
        assert cli.json("sync")["datasets"][0]["changed"] == ["a"]
    assert fetch_fixture(api, old).read_bytes() == b"first"


def test_a_missing_or_different_file_fails_the_sync(cli, api):
    declare(name := unique("board"), b"declared")
    registry = f"eval/cases/{name}/fixtures.yaml"
    write("eval/fixtures/pack.pdf", b"other")
    message = (
        f"{registry}:3: eval/fixtures/pack.pdf has other bytes; "
        f"if they are right, set sha256 to {sha256(b'other')}"
    )
    assert cli.error("sync") == message
    assert cli.run("lint", "--offline").stdout.startswith(message)
    Path("eval/fixtures/pack.pdf").unlink()
    missing = 'no file for "pack.pdf"; put it at eval/fixtures/pack.pdf'
    assert cli.error("sync") == f"{registry}:2: {missing}"
    assert cli.text("lint", "--offline").startswith(f"{registry}:2: warning: {missing}")
    assert "there is no dataset" in cli.error("datasets", "list", name)


def test_a_hash_alone_opens_no_fixture(cli, team, dev):
    declare(name := unique("board"), content := os.urandom(100))
    cli.text("sync", token=team.writer.token)
    route, stranger = f"/api/fixtures/sha256/{sha256(content)}", team.stranger
    asked = {"sha256": [sha256(content)]}
    assert stranger.post("/api/fixtures/missing", asked) == {"missing": asked["sha256"]}
    with pytest.raises(NotFound):
        stranger.request("GET", route)
    case = {"id": "a", "input": "Q", "fixtures": [{"key": "x", "sha256": sha256(content)}]}
    with pytest.raises(Conflict, match='the fixture "x" has not been uploaded'):
        stranger.post("/api/sync", {"datasets": [{"name": name, "cases": [case]}]})
    cli.text("sync", "--workspace", dev, token=team.writer.token)
    assert stranger.request("GET", route).content == content


def test_bytes_that_do_not_match_their_hash_are_not_stored(api):
    route = f"/api/fixtures/sha256/{sha256(os.urandom(8))}"
    with pytest.raises(Invalid, match=f"the bytes sent have the sha256 {sha256(b'x')}"):
        api.request("PUT", route, content=b"x")
    with pytest.raises(NotFound):
        api.request("GET", route)


def test_a_refusal_is_never_lost_behind_a_large_body(api):
    route, wrong = f"/api/fixtures/sha256/{'0' * 64}", {"authorization": "Bearer x"}
    for _ in range(50):
        with pytest.raises(Unauthenticated):
            api.request("PUT", route, content=bytes(3_000_000), headers=wrong)


def test_an_oversized_upload_is_refused_at_once_and_a_cut_one_leaves_nothing(server, api):
    route = f"/api/fixtures/sha256/{sha256(content := os.urandom(2000))}"

    def start(size):
        connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=20)
        headers = {"authorization": f"Bearer {api.login.token}", "content-length": str(size)}
        connection.request("PUT", route, content[:1000], headers)
        return connection

    reply = start(3 << 30).getresponse()
    assert (reply.status, b"over the limit of 2 GiB" in reply.read()) == (413, True)
    start(2000).close()
    with pytest.raises(NotFound):
        api.request("GET", route)
