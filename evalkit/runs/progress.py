"""Tells the user how an experiment is going, on standard error."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

from evalkit.domain.runs import Run, Slot
from evalkit.domain.scorecard_text import outcome_counts
from evalkit.domain.terminal import printable

_LINE_SECONDS = 10.0


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def meter(total: int) -> AbstractContextManager[Callable[[int, Counter[str]], None]]:
    """A live bar on a terminal, and elsewhere a plain line now and then."""
    live = sys.stderr.isatty() and not os.environ.get("CI")
    return (_bar if live else _lines)(total)


@contextmanager
def progress(total: int, known: Mapping[Slot, str]) -> Iterator[Callable[[Run], None]]:
    outcomes, counts = dict(known), Counter(known.values())
    with meter(total) as show:

        def on_scored(run: Run) -> None:
            if run.slot in outcomes:
                counts[outcomes[run.slot]] -= 1
            outcomes[run.slot] = run.outcome or ""
            counts[outcomes[run.slot]] += 1
            show(len(outcomes), counts)

        yield on_scored


@contextmanager
def _lines(total: int) -> Iterator[Callable[[int, Counter[str]], None]]:
    last = time.monotonic()

    def show(done: int, counts: Counter[str]) -> None:
        nonlocal last
        if time.monotonic() - last >= _LINE_SECONDS:
            last = time.monotonic()
            say(f"{done:,} of {total:,} runs: {outcome_counts(counts)}")

    yield show


@contextmanager
def _bar(total: int) -> Iterator[Callable[[int, Counter[str]], None]]:
    from rich import progress as rich
    from rich.console import Console

    columns = (rich.BarColumn(), rich.MofNCompleteColumn(), rich.TimeElapsedColumn())
    # An agent's own prints are moved above the bar, but never out of a file or a pipe.
    with rich.Progress(
        *columns,
        rich.TextColumn("{task.description}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, counts: bar.update(
            task, completed=done, description=outcome_counts(counts)
        )
