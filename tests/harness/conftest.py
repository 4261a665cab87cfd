import pytest

from tests.support.harness import FakeHarness, HarnessBench


@pytest.fixture
def harness():
    with FakeHarness() as running:
        yield running


@pytest.fixture(params=["local", "server"])
def workspace(request, api):
    """None for a personal agent, which the CLI drives."""
    return request.getfixturevalue("dev") if request.param == "server" else None


@pytest.fixture
def bench(api, cli, harness, workspace):
    return HarnessBench(api, cli, harness.url, workspace)


@pytest.fixture
def shared(api, cli, harness, dev):
    return HarnessBench(api, cli, harness.url, dev)
