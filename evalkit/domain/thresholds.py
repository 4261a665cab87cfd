"""What a gate asks of an experiment. Flags, evalkit.yaml, the SDK and the API are read alike."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from evalkit.domain.errors import Invalid
from evalkit.domain.file_values import Values
from evalkit.domain.jsontext import Json
from evalkit.domain.problems import Place

EACH = "*"
"""In place of a tag or a case id: each one that is not named."""


def _rate(given: object) -> float:
    """From 0.9 or "90%". A bare 90 is refused, since a bare 1 would then be ambiguous."""
    text = str(given).strip()
    rate = _number(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 <= rate <= 1:
        raise Invalid(f'"{text}" is not a pass rate; write a share such as 0.9, or 90%')
    return rate


def _rates(given: object) -> dict[str, float]:
    named = given if isinstance(given, Mapping) else {EACH: given}
    return {name: _rate(rate) for name, rate in named.items()}


def _ceiling(given: object) -> float:
    ceiling = _number(str(given))
    if not 0 <= ceiling < math.inf:
        raise Invalid(f'"{given}" is not a ceiling; write a number with no unit, such as 2.5')
    return ceiling


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _tags(given: Any) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given))


_READERS: dict[str, Callable[[Any], object]] = {
    "min_pass_rate": _rate,
    "min_tag_pass_rate": _rates,
    "min_case_pass_rate": _rates,
    "must_pass": _tags,
    "baseline": str,
    "max_cost": _ceiling,
    "max_cost_per_run": _ceiling,
    "max_latency": _ceiling,
}


def read_thresholds(given: Mapping[str, object]) -> Json:
    """The message Thresholds, without the fields that are None."""
    return {key: _READERS[key](value) for key, value in given.items() if value is not None}


def merged(layers: Iterable[Json]) -> Json:
    """A later number replaces an earlier one. Tags and cases add up."""
    thresholds: Json = {}
    for key, value in (item for layer in layers for item in layer.items()):
        if isinstance(value, dict):
            value = thresholds.get(key, {}) | value
        elif isinstance(value, list):
            value = thresholds.get(key, []) + value
        thresholds[key] = value
    return thresholds


def gates_in_file(values: Values, section: object) -> tuple[Json, dict[str, Json]]:
    """From `gate:` in evalkit.yaml, the thresholds for every dataset and those for some."""
    place: Place = (0, "gate")
    common = dict(values.mapping(place, section, (*_READERS, "datasets")))
    by_dataset = {}
    for name, own in values.mapping((*place, "datasets"), common.pop("datasets", None)).items():
        within = (*place, "datasets", name)
        by_dataset[name] = _in_file(values, within, values.mapping(within, own, _READERS))
    return _in_file(values, place, common), by_dataset


def _in_file(values: Values, place: Place, given: Json) -> Json:
    thresholds: Json = {}
    for key in filter(_READERS.__contains__, given):
        value, within = given[key], (*place, key)
        if value in (None, [], {}) and key != "baseline":
            values.note(
                within, f'"{key}" has no value, so it would check nothing; give one or remove it'
            )
        elif key == "must_pass":
            value = [values.text(*item) for item in values.items(within, value)]
        elif key == "baseline":
            value = values.text(within, value)
        try:
            thresholds |= read_thresholds({key: value})
        except Invalid as error:
            values.note(within, str(error))
    return thresholds
