"""A test that uses `server`, directly or not, runs once on each database."""

import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import browser, postgresql, seaweedfs
from tests.support.cli import Cli
from tests.support.server import Server, unique
from tests.support.spans import Traced
from tests.support.team import Team

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

NO_POSTGRESQL = "PostgreSQL's programs (initdb, pg_ctl) are not installed"
NO_S3 = "SeaweedFS's program (weed) is not installed"


def pytest_configure():
    if os.environ.get("EVALKIT_TEST_POSTGRESQL") == "required" and not postgresql.programs():
        raise pytest.UsageError(f"{NO_POSTGRESQL}, and EVALKIT_TEST_POSTGRESQL requires them")
    if os.environ.get("EVALKIT_TEST_S3") == "required" and not seaweedfs.program():
        raise pytest.UsageError(f"{NO_S3}, and EVALKIT_TEST_S3 requires it")
    if os.environ.get("EVALKIT_TEST_BROWSER") == "required" and not browser.program():
        raise pytest.UsageError(f"{browser.NO_BROWSER}, and EVALKIT_TEST_BROWSER requires it")


def pytest_terminal_summary(terminalreporter):
    if not postgresql.programs():
        message = f"Skipped the PostgreSQL half of the tests: {NO_POSTGRESQL}."
        terminalreporter.write_line(message, yellow=True, bold=True)
    if not seaweedfs.program():
        terminalreporter.write_line(f"Skipped the tests on S3: {NO_S3}.", yellow=True, bold=True)
    if not browser.program():
        message = f"Skipped the web UI's browser tests: {browser.NO_BROWSER}."
        terminalreporter.write_line(message, yellow=True, bold=True)
    if not os.environ.get("EVALKIT_TEST_ATIF_PYTHON"):
        message = "To run the ATIF validator too, set EVALKIT_TEST_ATIF_PYTHON=$(.ci/atif-python)."
        terminalreporter.write_line(message, yellow=True)


@pytest.fixture(scope="session")
def cluster():
    if not postgresql.programs():
        pytest.skip(NO_POSTGRESQL)
    with postgresql.running_cluster() as running:
        yield running


@pytest.fixture(scope="session")
def s3():
    if not seaweedfs.program():
        pytest.skip(NO_S3)
    with seaweedfs.running_s3() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def new_database(request):
    """Makes an empty database: a URL, or None for SQLite in the data folder."""
    if request.param == "sqlite":
        return lambda: None
    return request.getfixturevalue("cluster").new_database


@pytest.fixture(scope="session")
def shared_servers(tmp_path_factory):
    started = {}

    def get(name, new_database):
        if name not in started:
            server = Server(tmp_path_factory.mktemp(name), new_database())
            server.start()
            server.admin = server.login()
            started[name] = server
        return started[name]

    yield get
    for server in started.values():
        server.admin.close()
        server.kill()
    for server in started.values():
        assert "Traceback" not in (log := server.log.read_text()), log


@pytest.fixture
def server(request, shared_servers, new_database):
    """Shared between tests. To stop or configure one, start a `Server` of your own."""
    return shared_servers(request.node.callspec.params["new_database"], new_database)


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test sees the developer's login or settings."""
    for name in [name for name in os.environ if name.startswith(("EVALKIT_", "OTEL_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def api(server, own_home, monkeypatch):
    """The admin's client. The CLI, the SDK and child processes are logged in as the admin too."""
    monkeypatch.setenv("EVALKIT_SERVER_URL", server.url)
    monkeypatch.setenv("EVALKIT_TOKEN", server.admin.login.token)
    return server.admin


@pytest.fixture
def cli(api):
    return Cli()


@pytest.fixture
def agent(api):
    """The reference of a new code-driven agent."""
    return api.post("/api/agents", {"name": unique("agent")})["ref"]


@pytest.fixture
def traced(api, agent):
    """A new agent, with a client that exports spans to it and reads its runs."""
    traced = Traced(api, agent)
    yield traced
    traced.http.close()


@pytest.fixture
def team(server):
    if not hasattr(server, "team"):
        server.team = Team(server)
    return server.team


@pytest.fixture
def dev(team):
    """The name of a new shared workspace, where each of the team holds their role."""
    return team.workspace()
