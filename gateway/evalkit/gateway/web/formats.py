"""Numbers, times and values as pages show them. An unknown figure is a dash, never zero."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
from markupsafe import Markup, escape

from evalkit.domain import jsontext
from evalkit.domain.terminal import counted

UNKNOWN = "\N{EN DASH}"
_QUOTED = re.compile(r"`([^`\n]+)`")


def number(value: int | None) -> str:
    return UNKNOWN if value is None else f"{value:,}"


def compact(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= max(size, 10_000):
            return f"{value / size:,.1f}{unit}"
    return f"{value:,.0f}"


def percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return UNKNOWN
    if 1e-9 < share < 1 - 1e-9:
        share = min(max(share, 0.001), 0.999)
    return f"{share:.1%}".replace(".0%", "%")


def points(difference: float) -> str:
    return f"{difference * 100:+.1f}".replace("-", "\N{MINUS SIGN}")


def dollars(amount: float | None) -> str:
    if amount is None:
        return UNKNOWN
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:,.4f}" if 0 < amount < 1 else f"${amount:,.2f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def ago(time: str | None) -> Markup:
    if time is None:
        return Markup(UNKNOWN)
    moment = datetime.fromisoformat(time)
    minutes = int((datetime.now(UTC) - moment).total_seconds() / 60)
    if not 0 <= minutes < 7 * 1440:
        words = f"{moment:%Y-%m-%d}"
    elif minutes < 60:
        words = f"{minutes} min ago" if minutes else "just now"
    else:
        words = f"{minutes // 60} h ago" if minutes < 1440 else f"{minutes // 1440} d ago"
    exact = f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return Markup(f'<time datetime="{moment.isoformat()}" title="{exact}">{words}</time>')


def words(name: str) -> str:
    """`review_requested` becomes "Review requested"."""
    return sentence(name.replace("_", " "))


def sentence(text: object) -> str:
    return str(text)[:1].upper() + str(text)[1:]


def with_code(text: str) -> Markup:
    """For evalkit's own messages, which put commands between backticks."""
    return Markup(_QUOTED.sub(r"<code>\1</code>", str(escape(text))))


def pretty(value: Any) -> str:
    """JSON is indented, also where a string holds it. Its numbers keep every digit."""
    text = jsontext.as_text(value)
    try:
        return msgspec.json.format(text) if text.startswith(("{", "[")) else text
    except (msgspec.DecodeError, RecursionError):
        return text


def gist(value: Any) -> str:
    """The start of an input, without its keys. A run's question may hold one as JSON."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError):
            value = jsontext.loads(value)
    values = value.values() if isinstance(value, dict) else [value]
    return " · ".join(map(jsontext.as_text, values))[:200]


def position(share: float) -> str:
    """A coordinate in a chart."""
    return f"{share:.2%}"


def as_json(value: Any) -> str:
    return jsontext.dumps(value).decode()


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        *(number, compact, counted, percent, points, dollars, duration, ago),
        *(words, sentence, with_code, pretty, gist, position, as_json, jsontext.as_text),
    )
}
