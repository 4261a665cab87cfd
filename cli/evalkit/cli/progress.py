"""Shows how far a long command has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(action: str, amount: Callable[[int], str]) -> Iterator[Callable[[int], None]]:
    """`amount` words how much is done. Quick jobs show nothing."""
    live = sys.stderr.isatty()
    interval, shown = 0.2 if live else 10, ""
    due = time.monotonic() + interval

    def advance(done: int) -> None:
        nonlocal due, shown
        if time.monotonic() >= due:
            due = time.monotonic() + interval
            shown = f"{action}: {amount(done)}"
            print(shown, end="\r" if live else "\n", file=sys.stderr, flush=True)

    try:
        yield advance
    finally:
        if live:
            print(" " * len(shown), end="\r", file=sys.stderr, flush=True)
