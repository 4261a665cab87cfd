import pytest

from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_fuzzing_target_accepts_its_seeds(name):
    seeds = TARGETS[name].seeds()
    assert seeds
    for seed in seeds[:10]:
        TARGETS[name].run(seed)
