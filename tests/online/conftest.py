import pytest

from tests.support.model import MockModel, ruling
from tests.support.online import Watched, use_judge


@pytest.fixture
def watched(api, agent):
    watched = Watched(api, agent)
    yield watched
    watched.close()


@pytest.fixture
def judge(api):
    with MockModel(respond=lambda request: ruling("pass")) as model:
        use_judge(api, model)
        yield model
        api.delete("/api/judge-default")
