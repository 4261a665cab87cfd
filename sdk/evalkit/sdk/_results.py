"""What a task is given and returns, and what an experiment returns."""

import html
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalkit.domain.jsontext import Json
from evalkit.domain.scorecard_text import scorecard_html, scorecard_text


@dataclass(frozen=True)
class Fixture:
    """One of a case's input files."""

    name: str
    """Its key in fixtures.yaml."""
    path: Path
    """This run's own copy, which is deleted when the task returns."""
    context: str
    """Its description in fixtures.yaml; show it to the agent."""


@dataclass
class RunResult:
    """What a task returns when a string or a dict is not enough."""

    answer: str | None = None
    """By default the output, or else the last thing that the agent said in its trajectory."""
    output: Any = None
    """Anything that JSON can hold, a dataclass or a Pydantic model."""
    trajectory: Any = None
    """An ATIF document, which wins over the run's spans."""
    session_id: str | None = None
    """A session that the agent opened itself. Its spans join the run."""
    model: str | None = None


@dataclass(frozen=True)
class ExperimentResult:
    experiment_id: str | None
    """None for a dry run."""
    url: str
    outcomes: dict[str, int]
    """The number of runs that are passed, failed, agent_error, incomplete and unscored."""
    pass_rate: dict[str, float] | None
    """`value`, with `low` and `high` for its 95% interval. None if no run has a verdict."""
    scorecard: Json = field(repr=False)
    """What `evalkit summary --json` prints. For a dry run, `{"run": ..., "report": ...}`."""

    @classmethod
    def of(cls, card: Json) -> "ExperimentResult":
        return cls(card["experiment_id"], card["url"], card["outcomes"], card["pass_rate"], card)

    def __str__(self) -> str:
        return scorecard_text(self.scorecard) if self.experiment_id else self.scorecard["report"]

    def _repr_html_(self) -> str:
        if self.experiment_id:
            return scorecard_html(self.scorecard)
        return f"<pre>{html.escape(str(self))}</pre>"
