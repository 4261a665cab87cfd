"""Comparing JSON values, and quoting them in reasons."""

import re
from collections import deque
from collections.abc import Sequence
from typing import Any

from evalkit.domain import jsontext
from evalkit.domain.shapes import Path, dotted
from evalkit.domain.terminal import one_line

_FENCE = re.compile(r"\A```[\w-]*\n(.*)```\Z", re.DOTALL)


def quote(value: Any) -> str:
    if isinstance(value, str):
        return f'"{one_line(value, 120)}"'
    return one_line(jsontext.dumps(value).decode(), 120)


def unfenced(text: str) -> str:
    """Without a Markdown code fence that surrounds all of it."""
    fenced = _FENCE.match(text.strip().replace("\r\n", "\n"))
    return fenced[1] if fenced else text


def difference(wanted: Any, found: Any, *, exact: bool, path: Path = ()) -> str:
    """The first difference in words, or the empty string. 1 equals 1.0, but neither true nor "1".

    Unless `exact`, mappings may have more keys, and lists more items, in any order.
    """
    place = f"{dotted(path)} " if path else "it "
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key, item in wanted.items():
            if key not in found:
                return f"{dotted((*path, key))} is missing"
            if differs := difference(item, found[key], exact=exact, path=(*path, key)):
                return differs
        surplus = [key for key in found if key not in wanted] if exact else []
        return f"{dotted((*path, surplus[0]))} is not expected" if surplus else ""
    if isinstance(wanted, list) and isinstance(found, list):
        if not exact and wanted:
            fits = [
                [
                    index
                    for index, each in enumerate(found)
                    if not difference(item, each, exact=False)
                ]
                for item in wanted
            ]
            pairs = pair_up(fits)
            lacking = [item for index, item in enumerate(wanted) if index not in pairs]
            return f"{place}lacks {quote(lacking[0])}" if lacking else ""
        if len(wanted) == len(found):
            differences = (
                difference(item, found[index], exact=True, path=(*path, index))
                for index, item in enumerate(wanted)
            )
            return next(filter(None, differences), "")
    elif wanted == found and isinstance(wanted, bool) == isinstance(found, bool):
        return ""
    return f"{place}is {quote(found)}, not {quote(wanted)}"


def pair_up(fits: Sequence[Sequence[int]]) -> dict[int, int]:
    """A maximum one-to-one matching, from each index of `fits` to one of the numbers there."""
    pairs: dict[int, int] = {}
    owners: dict[int, int] = {}
    for start in range(len(fits)):
        free, reached_from = _augmenting_path(start, fits, owners)
        while free is not None:
            left = owners[free] = reached_from[free]
            pairs[left], free = free, pairs.get(left)
    return pairs


def _augmenting_path(
    start: int, fits: Sequence[Sequence[int]], owners: dict[int, int]
) -> tuple[int | None, dict[int, int]]:
    reached_from: dict[int, int] = {}
    queue = deque([start])
    while queue:
        left = queue.popleft()
        for right in fits[left]:
            if right not in reached_from:
                reached_from[right] = left
                if right not in owners:
                    return right, reached_from
                queue.append(owners[right])
    return None, reached_from
