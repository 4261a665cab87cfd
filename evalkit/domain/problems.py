"""What is wrong in files that people write, and where."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from evalkit.domain.errors import Invalid

Place: TypeAlias = tuple[str | int, ...]
"""The keys and indices that lead to a value."""

_MAX_SHOWN = 50


class Problem(NamedTuple):
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class Problems(Invalid):
    """Every problem at once, so that one round of edits mends them all."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        lines = [str(problem) for problem in problems[:_MAX_SHOWN]]
        if len(problems) > _MAX_SHOWN:
            lines.append(f"and {len(problems) - _MAX_SHOWN} more, which `evalkit lint` lists")
        if len(problems) > 1:
            lines.insert(0, f"{len(problems)} problems")
        super().__init__("\n".join(lines))
        self.problems = problems
