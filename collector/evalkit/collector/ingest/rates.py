"""The cap on each agent's spans a second, where the deployer has set one."""

import threading
import time

from evalkit.domain.errors import Unavailable

_BURST_SECONDS = 10
"""An agent may save up this much of its allowance, as exporters send every few seconds."""


class OverRate(Unavailable):
    """Not a 429, which some exporters never send again."""


class Rates:
    """An export of any size passes while its agent is not in debt, and is paid for afterwards."""

    def __init__(self, spans_per_second: float) -> None:
        self._rate = spans_per_second
        self._lock = threading.Lock()
        self._paid_up_at: dict[str, float] = {}

    def check(self, agent: str) -> None:
        if self._paid_up_at.get(agent, 0) > time.monotonic():
            raise OverRate(
                f"{agent} is over its limit of {self._rate:g} spans a second; send less, or have "
                "the deployer raise ingest.agent_spans_per_second"
            )

    def charge(self, agent: str, spans: int) -> None:
        earliest = time.monotonic() - _BURST_SECONDS
        with self._lock:
            start = max(self._paid_up_at.get(agent, earliest), earliest)
            self._paid_up_at[agent] = start + spans / self._rate
