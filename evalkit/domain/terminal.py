"""Text for terminals. Users' and agents' text passes through here, so it cannot act as escapes."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

# Control characters except tab and newline, direction overrides, and halves of surrogate pairs.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, width: int = 80) -> str:
    line = " ".join(text[: width * 8].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns; None shows as a dash."""
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    )


def _cell(value: object) -> str:
    return "-" if value is None else printable(" ".join(str(value).split()))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def dollars(amount: float) -> str:
    """With enough places to show a small model's cost for one call."""
    return f"${amount:,.{6 if 0 < amount < 0.001 else 4 if 0 < amount < 1 else 2}f}"


def some(names: Sequence[str], total: int | None = None, shown: int = 5) -> str:
    """The first few of `total` names, and how many more there are."""
    rest = (len(names) if total is None else total) - len(names[:shown])
    listed = ", ".join(one_line(name) for name in names[:shown])
    return f"{listed} and {rest:,} more" if rest else listed
