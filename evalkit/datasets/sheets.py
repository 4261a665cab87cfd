"""Cases as rows of a spreadsheet or lines of JSON.

In a cell, text is text. Any other value is JSON, and so is text that would be mistaken for JSON.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from evalkit.datasets.reading import CASE_KEYS
from evalkit.domain import jsontext
from evalkit.domain.jsontext import Json
from evalkit.domain.problems import Place, Problem, Problems

_NESTED = ("input", "expected", "evaluators")
_SYNONYMS = {
    "case_id": "id",
    "tag": "tags",
    "inputs": "input",
    **dict.fromkeys(("answer", "expected_answer", "expected_output", "ground_truth"), "expected"),
    **dict.fromkeys(("reference", "reference_answer", "correct_answer"), "expected"),
}
_INPUTS = ("question", "prompt", "query", "message", "messages", "context")
# A spreadsheet runs a cell that starts with one of these as a formula, unless a quote comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_DELIMITERS = ",;\t"


class Sheet:
    """The rows of one file as cases. It says where each stands, as a YAML file does."""

    def __init__(self, name: str, renames: Mapping[str, str]) -> None:
        self.name = name
        self.documents: list[Any] = []
        self.problems: list[Problem] = []
        self.columns: dict[str, str] = {}
        """The field that each column became; empty for one that is skipped."""
        self._renames = {_plain(name): field for name, field in renames.items()}
        self._lines: list[int] = []

    def problem(self, place: Place, message: str) -> Problem:
        return Problem(self.name, self._lines[int(place[0])], message)

    def as_typed(self, place: Place, value: Any) -> str:
        return str(value).lower()

    def read_json_lines(self, text: str) -> None:
        for line, row in enumerate(io.StringIO(text, newline=None), 1):
            if not row.strip():
                continue
            try:
                record = msgspec.json.decode(row, type=dict)
            except (msgspec.DecodeError, RecursionError) as error:
                message = f"a line must be one JSON object, with no NaN in it: {error}"
                raise Problems([*self.problems, Problem(self.name, line, message)]) from None
            self._add(line, [(self._field(name, line), value) for name, value in record.items()])

    def read_csv(self, text: str) -> None:
        rows = self._rows(text)
        if not rows:
            return
        widest = max(sum(map(bool, map(str.strip, cells))) for _, cells in rows)
        # Title lines may stand above the header.
        start = next(i for i, (_, cells) in enumerate(rows) if self._is_header(cells, widest))
        header_line, header = rows[start]
        fields = [
            self._field(name.strip(), header_line) if name.strip() else None for name in header
        ]
        for field in (field for field, count in Counter(fields).items() if field and count > 1):
            message = f'two columns both give "{field}"; remove one, or use --column "NAME="'
            raise Problems([Problem(self.name, header_line, message)])
        for line, cells in rows[start + 1 :]:
            named = list(zip(fields, cells, strict=False))
            unnamed = [cell for field, cell in named if field is None] + cells[len(fields) :]
            if "".join(unnamed).strip():
                self._note(line, "a cell has no heading; name its column, or quote the cell's text")
            elif cells != header:
                self._add(line, [(f, _value(f, cell)) for f, cell in named if f and cell.strip()])

    def _rows(self, text: str) -> list[tuple[int, list[str]]]:
        """The rows that are not blank, each with the line that it starts on."""
        csv.field_size_limit(max(len(text), csv.field_size_limit()))
        reader = csv.reader(
            io.StringIO(text, newline=None),
            delimiter=self._delimiter(text),
            skipinitialspace=True,
            strict=True,
        )
        rows, line = [], 1
        try:
            for cells in reader:
                # Excel's `sep=;` line only names the delimiter.
                if "".join(cells).strip() and not (line == 1 and cells[0].startswith("sep=")):
                    rows.append((line, cells))
                line = reader.line_num + 1
        except csv.Error as error:
            message = f'not CSV ({error}); inside quotes, write a quote twice: ""'
            raise Problems([Problem(self.name, line, message)]) from None
        return rows

    def _delimiter(self, text: str) -> str:
        """The one that makes a known heading of the earliest line, else the most in line one."""
        lines = [line for line in text[:65536].splitlines() if line.strip(_DELIMITERS + ' "')][:20]
        for line in lines:
            for mark in sorted(_DELIMITERS, key=line.count, reverse=True):
                if any(self._is_known(name.strip(' "')) for name in line.split(mark)):
                    return mark
        return max(_DELIMITERS, key="".join(lines[:1]).count)

    def _is_header(self, cells: list[str], widest: int) -> bool:
        names = [cell for cell in cells if cell.strip()]
        return len(names) >= min(widest, 2) or self._is_known(names[0])

    def _is_known(self, name: str) -> bool:
        return _plain(name) in self._renames or _field_of(name) is not None

    def _field(self, name: str, line: int) -> str:
        if name not in self.columns:
            field = self._renames.get(_plain(name), _field_of(name))
            self.columns[name] = f"input.{_plain(name)}" if field is None else field
            if field is None:
                # Never guessed: notes or answers in the input would be read by the agent.
                self._note(
                    line,
                    f'say what "{name}" is: --column "{name}={self.columns[name]}" for the agent '
                    f'to read, "{name}=expected", "{name}=tags", or "{name}=" to skip it',
                )
        return self.columns[name]

    def _add(self, line: int, values: Sequence[tuple[str, Any]]) -> None:
        case: Json = {}
        for field, value in sorted(values, key=lambda pair: "." in pair[0]):
            key, dot, inner = field.partition(".")
            if not field:
                continue
            holder = case.setdefault(key, {}) if dot else case
            if not isinstance(holder, dict) or (inner or key) in holder:
                self._note(line, f'"{field}" clashes with another column; see --column in the help')
            else:
                holder[inner or key] = value
        self._lines.append(line)
        self.documents.append(case)

    def _note(self, line: int, message: str) -> None:
        self.problems.append(Problem(self.name, line, message))


def _plain(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())


def _field_of(name: str) -> str | None:
    head, dot, inner = name.partition(".")
    key = _SYNONYMS.get(_plain(head), _plain(head))
    if dot:
        return f"{key}.{inner}" if inner and key in _NESTED else None
    return key if key in CASE_KEYS else f"input.{key}" if key in _INPUTS else None


def _value(field: str, cell: str) -> Any:
    text = cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
    text = text.strip()
    if field == "id":
        return text
    value = _decoded(text)
    if field in ("tags", "fixtures") and not isinstance(value, list):
        return [part.strip() for part in re.split(r"[,;\n]", text) if part.strip()]
    return value


def _decoded(text: str) -> Any:
    """A number is one only if it would be written just so: `1.10` and `007` stay text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        value = msgspec.json.decode(text) if text[:1] in '[{"-0123456789' else text
    except (msgspec.DecodeError, RecursionError):
        return text
    if isinstance(value, str) and value is not text:
        # Quotes are the author's own, unless what is inside needs them.
        return value if _needs_quotes(value) else text
    return text if isinstance(value, int | float) and jsontext.as_text(value) != text else value


def _needs_quotes(text: str) -> bool:
    return not text or text != text.strip() or "\r" in text or _decoded(text) != text


def to_csv(cases: Sequence[Json]) -> str:
    rows = [dict(_cells(case)) for case in cases]
    names = list(dict.fromkeys(["id", *(name for row in rows for name in row)]))
    names.sort(key=lambda name: CASE_KEYS.index(name.partition(".")[0]))
    out = io.StringIO()
    writer = csv.DictWriter(out, names)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def _cells(case: Json) -> Iterator[tuple[str, str]]:
    for key, value in case.items():
        if key in ("input", "evaluators") and _spreads(value):
            yield from ((f"{key}.{name}", _cell(inner)) for name, inner in value.items())
        elif key in ("tags", "fixtures") and _value(key, ", ".join(value)) == value:
            yield key, _guarded(", ".join(value))
        else:
            yield key, _guarded(value) if key == "id" else _cell(value)


def _spreads(value: Any) -> bool:
    """Whether a mapping can have a column for each of its keys, and be read back the same."""
    return (
        isinstance(value, dict)
        and bool(value)
        and all(
            k and k == k.strip() and k.isprintable() and v is not None for k, v in value.items()
        )
    )


def _cell(value: Any) -> str:
    if isinstance(value, str) and not _needs_quotes(value):
        return _guarded(value)
    text = jsontext.dumps(value).decode()
    return text if isinstance(value, int | float) else _guarded(text)


def _guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text
