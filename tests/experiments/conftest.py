import pytest

from tests.support.experiments import Bench


@pytest.fixture
def bench(api, agent):
    return Bench(api, agent)
