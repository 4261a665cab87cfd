import pytest

from evalkit.domain.terminal import dollars


@pytest.mark.parametrize(
    ("amount", "shown"),
    [(0, "$0.00"), (0.00003, "$0.000030"), (0.0123, "$0.0123"), (1234.5, "$1,234.50")],
)
def test_a_cost_shows_the_places_that_its_size_needs(amount, shown):
    assert dollars(amount) == shown
