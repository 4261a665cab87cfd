"""What a gate asks of an experiment, as flags, evalkit.yaml and the SDK give it."""

import math

from msgspec import Struct

from evalkit.domain.errors import Invalid

EACH = "*"
"""In place of a tag or a case id: each one that is not named."""


class Thresholds(Struct, omit_defaults=True):
    """As the message Thresholds."""

    min_pass_rate: float | None = None
    min_tag_pass_rate: dict[str, float] = {}
    min_case_pass_rate: dict[str, float] = {}
    must_pass: list[str] = []
    baseline: str = ""
    max_cost: float | None = None
    max_cost_per_run: float | None = None
    max_latency: float | None = None

    def check(self) -> None:
        if self == Thresholds():
            raise Invalid(
                "the gate has nothing to check; give a threshold such as --min-pass-rate 0.9 or "
                "--baseline branch:main, or add a `gate:` section to evalkit.yaml"
            )
        rates = (*self.min_tag_pass_rate.values(), *self.min_case_pass_rate.values())
        for rate in filter(None, (self.min_pass_rate, *rates)):
            read_rate(rate)
        for ceiling in filter(None, (self.max_cost, self.max_cost_per_run, self.max_latency)):
            read_ceiling(ceiling)


def read_rate(given: object) -> float:
    """From 0.9 or "90%". A bare 90 is refused, since a bare 1 would then be ambiguous."""
    text = str(given).strip()
    rate = _number(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 <= rate <= 1:
        raise Invalid(f'"{text}" is not a pass rate; write a share such as 0.9, or 90%')
    return rate


def read_ceiling(given: object) -> float:
    ceiling = _number(str(given))
    if not 0 <= ceiling < math.inf:
        raise Invalid(f'"{given}" is not a ceiling; write a number with no unit, such as 2.5')
    return ceiling


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
