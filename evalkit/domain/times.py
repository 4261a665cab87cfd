"""Times are whole nanoseconds since 1970 inside evalkit, and ISO 8601 in UTC outside it."""

from datetime import UTC, datetime, timedelta

SECOND = 1_000_000_000
DAY = 86_400 * SECOND
LATEST = 2**63 - 1
"""The last time that a signed 64-bit column holds."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def to_datetime(time: int) -> datetime:
    return _EPOCH + time // 1000 * _MICROSECOND


def to_iso(time: int) -> str:
    return to_datetime(time).isoformat(timespec="microseconds").replace("+00:00", "Z")


def from_iso(text: str) -> int:
    """A date means its midnight, and no offset means UTC. ValueError for anything else."""
    moment = datetime.fromisoformat(text)
    time = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND * 1000
    return min(max(time, 0), LATEST)
