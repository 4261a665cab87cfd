"""Times are whole nanoseconds since 1970 inside evalkit, and ISO 8601 in UTC outside it."""

import re
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000_000
DAY = 86_400 * SECOND
LATEST = 2**63 - 1
"""The last time that a signed 64-bit column holds."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNITS = {
    name: seconds * SECOND
    for names, seconds in (
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86_400),
        ("w week weeks", 7 * 86_400),
        ("mo month months", 30 * 86_400),
        ("y year years", 365 * 86_400),
    )
    for name in names.split()
}
_AMOUNT = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]+) ?")
_AGO = re.compile(rf"-?((?:{_AMOUNT.pattern}){{1,4}}?)(?:ago)?")


def to_datetime(time: int) -> datetime:
    return _EPOCH + time // 1000 * _MICROSECOND


def to_iso(time: int) -> str:
    return to_datetime(time).isoformat(timespec="microseconds").replace("+00:00", "Z")


def from_iso(text: str) -> int:
    """A date means its midnight, and no offset means UTC. ValueError for anything else."""
    moment = datetime.fromisoformat(text)
    time = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND * 1000
    return min(max(time, 0), LATEST)


def from_typed(text: str, now: int) -> int:
    """ISO 8601, seconds since 1970, `now`, `today`, `yesterday`, or an age: `2h`, `7 days ago`."""
    words, today = " ".join(text.lower().split()), now - now % DAY
    if named := {"now": now, "today": today, "yesterday": today - DAY}.get(words):
        return named
    if re.fullmatch(r"\d{10}", words):
        return min(int(words) * SECOND, LATEST)
    # To some a capital M is a month, and to others a minute.
    if (age := _AGO.fullmatch(words)) and not re.search(r"\d ?M(?![A-Za-z])", text):
        amounts = _AMOUNT.findall(age[1])
        if all(unit in _UNITS for _, unit in amounts):
            return max(now - sum(round(float(n) * _UNITS[unit]) for n, unit in amounts), 0)
    return from_iso(words.removesuffix(" utc").upper())
