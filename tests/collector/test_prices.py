"""Frameworks name one model in many ways."""

import pytest

from evalkit.services.prices import Prices
from tests.support.spans import NEW_YEAR

SONNET = "claude-sonnet-4-20250514"


def cost(model, provider):
    return Prices(()).cost(model, provider, NEW_YEAR, 1000, 100)


@pytest.mark.parametrize(
    ("sent", "known_as"),
    [
        ((f"us.anthropic.{SONNET}-v1:0", "strands-agents"), (f"us.anthropic.{SONNET}-v1:0", "aws")),
        (("amazon.nova-pro-v1:0", ""), ("amazon.nova-pro-v1:0", "aws")),
        (("models/gemini-2.5-flash", "google_genai"), ("gemini-2.5-flash", "google")),
        (("openai:gpt-4o", ""), ("gpt-4o", "openai")),
    ],
)
def test_a_hosted_model_is_priced_however_it_is_named(sent, known_as):
    assert cost(*sent) == cost(*known_as) > 0


def test_a_local_model_behind_openais_client_has_no_hosted_price():
    assert cost("deepseek-r1:7b", "openai") is None
