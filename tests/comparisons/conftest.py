import pytest

from tests.support.scripted import Scripted


@pytest.fixture
def scripted(api, agent):
    return Scripted(api, agent)
