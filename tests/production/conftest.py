import pytest

from tests.support.experiments import Bench, case


@pytest.fixture
def bench(api, agent, monkeypatch):
    monkeypatch.setattr("evalkit.runs.settling.EXPORT_DELAY", 0.1)
    bench = Bench(api, agent)
    bench.write(case("late", "Where is my parcel?", contains=["shipped"]))
    return bench
