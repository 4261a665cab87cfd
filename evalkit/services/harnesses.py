"""The services' own short calls on shared agents' harnesses."""

import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from evalkit.domain.errors import Conflict, Unavailable
from evalkit.harness.client import CALL_SECONDS, Harness, call_once
from evalkit.harness.contract import Capabilities
from evalkit.harness.preflight import code_driven
from evalkit.services import access
from evalkit.services.keys import Keys
from evalkit.storage.database import Record

T = TypeVar("T")

_MAX_CALLS = 24
"""Of the services' 32 threads, so that harnesses that hang cannot take them all."""
_calls: list[str] = []
_counting = threading.Lock()
_REMEMBERED_SECONDS = 30
_PAGE_SECONDS = 5
"""For which a page of runs or files waits to learn what a harness provides."""


def is_callable(agent: Record) -> bool:
    return bool(agent.harness_url) and agent.owner_id is None


class Harnesses:
    """`agent` is a row of `access.AGENTS`. Hold no database connection while calling."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._known: dict[str, tuple[float, Capabilities]] = {}

    def address(self, agent: Record) -> tuple[str, str | None]:
        """The URL and the key. Every call that the server makes on a harness gets them here."""
        ref = access.ref_of(agent)
        if not agent.harness_url:
            raise code_driven(ref)
        if agent.owner_id is not None:
            raise Conflict(
                f'the server never calls a personal agent; "{ref}" is driven by `evalkit run` on '
                "its owner's machine"
            )
        return agent.harness_url, self._keys.decrypt(agent.api_key, f'agent "{ref}"')

    def call(self, agent: Record, work: Callable[[Harness], Awaitable[T]]) -> T:
        url, key = self.address(agent)
        with one_call(url):
            return call_once(url, key, work)

    def capabilities(self, agent: Record, seconds: float = CALL_SECONDS) -> Capabilities:
        found = self.call(agent, lambda harness: harness.capabilities(seconds))
        self._known[agent.harness_url] = time.monotonic(), found
        return found

    def provides(self, agent: Record, name: str) -> bool:
        """As the harness said a moment ago. False for an agent that the server does not call."""
        if not is_callable(agent) or agent.archived_at is not None:
            return False
        known = self._known.get(agent.harness_url)
        recent = known and time.monotonic() - known[0] < _REMEMBERED_SECONDS
        return (known[1] if known and recent else self.capabilities(agent, _PAGE_SECONDS)).provides[
            name
        ]


@contextmanager
def one_call(url: str) -> Iterator[None]:
    """A harness holds at most half as many calls as are left, so those that hang leave room."""
    with _counting:
        if 2 * (own := _calls.count(url)) >= _MAX_CALLS - len(_calls):
            busy = "has too many calls on this harness" if own else "waits on too many harnesses"
            raise Unavailable(f"the server {busy}; try again shortly")
        _calls.append(url)
    try:
        yield
    finally:
        with _counting:
            _calls.remove(url)
