"""Lets threads that write at the same time share one transaction, and so one fsync."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from evalkit.domain.errors import Unavailable

log = logging.getLogger(__name__)

T = TypeVar("T")

_WAIT_FOR_COMPANY = 0.02


@dataclass
class _Waiting(Generic[T]):
    item: T
    done: bool = False
    failed: bool = False


class GroupCommit(Generic[T]):
    def __init__(self, commit: Callable[[list[T]], None]) -> None:
        self._commit = commit
        self._waiting: list[_Waiting[T]] = []
        self._turn = threading.Condition()
        self._committing = False

    def add(self, item: T, more_coming: bool = False) -> None:
        """Return once the item is durable.

        Whichever caller finds no commit under way commits for all who are waiting. With
        `more_coming`, one who would commit alone first waits a moment for company.
        """
        mine = _Waiting(item)
        with self._turn:
            self._waiting.append(mine)
            if more_coming and len(self._waiting) == 1:
                self._turn.wait_for(lambda: mine.done or len(self._waiting) > 1, _WAIT_FOR_COMPANY)
            self._turn.wait_for(lambda: mine.done or not self._committing)
            group = []
            if not mine.done:
                group, self._waiting, self._committing = self._waiting, [], True
        if group:
            self._lead(group)
        if mine.failed:
            raise Unavailable("the spans could not be stored; send them again shortly")

    def _lead(self, group: list[_Waiting[T]]) -> None:
        failed = True
        try:
            self._commit([waiting.item for waiting in group])
            failed = False
        except Unavailable:
            pass
        except Exception:
            log.exception("spans could not be stored")
        finally:
            with self._turn:
                for waiting in group:
                    waiting.done, waiting.failed = True, failed
                self._committing = False
                self._turn.notify_all()
