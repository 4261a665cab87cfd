"""Changes one place of a JSON value, so that an input stays valid enough to get far."""

import json
import random

# Text that does not compress, since PostgreSQL limits the size of an index's entry.
_LONG = random.Random(0).randbytes(3000).hex()
TEXTS = [
    *("", " ", ".", "..", "/", "%", "%2F", "@", "a@b@c", "\\", "\0", "a\nb", "\x1b[2J", "\ud83d"),
    *("é😀", "İß", "²", "٣", "\u2028", "\ufeff", "~nobody-at-all", "*", "[", "(", "{{7}}", "<b>"),
    *("0", "-1", "1e999", "NaN", "9" * 20, "9" * 5000, "null", "[]", "{}", '{"a":', "[" * 2000),
    *("0001-01-01T00:00+23:59", "9999-12-31T23:59-23:59", "999999999y", _LONG, _LONG[:450]),
]
NUMBERS = [
    *(0, 1, -1, 2, 1000, 2**31 - 1, -(2**31), 2**32 - 1, 2**63 - 1, -(2**63), 2**64, 10**400),
    *(0.5, -0.5, 1e-320, 1e18, 1e308, -1e308, float("inf"), float("nan")),
]
_OTHERS = [None, True, False, [], {}, [None], [[]], [{}], {"": None}]


def mutated(document, rng, donor=None):
    """A changed copy. Parts of `donor`, or of the document itself, may be grafted in."""
    holder = [_copy(document)]
    places = list(_places(holder))
    parent, key = rng.choice(places)
    value, chance = parent[key], rng.random()
    if isinstance(value, str) and value[:1] in ("[", "{") and chance < 0.8:
        try:
            parent[key] = json.dumps(mutated(json.loads(value), rng, donor))
            return holder[0]
        except (ValueError, RecursionError):
            chance = rng.random()
    others, its_key = rng.choice(list(_places([donor])) if donor is not None else places)
    if chance < 0.1 and parent is not holder:
        del parent[key]
    elif chance < 0.2 and isinstance(value, list):
        value += _copy(value[-1:])
    elif chance < 0.3 and isinstance(value, dict):
        value[its_key if isinstance(its_key, str) else rng.choice(TEXTS)] = _copy(others[its_key])
    elif chance < 0.4:
        parent[key] = _copy(others[its_key])
    elif chance < 0.45:
        for _ in range(rng.choice((1, 1, 1, 30, 70, 300, 600))):
            parent[key] = [parent[key]] if chance < 0.425 else {"a": parent[key]}
    elif chance < 0.55 and isinstance(value, str):
        cut = rng.randint(0, len(value))
        parent[key] = value[:cut] + rng.choice(TEXTS) + value[cut:] * rng.randint(0, 1)
    else:
        alike = TEXTS if isinstance(value, str) else NUMBERS
        parent[key] = _copy(rng.choice(alike if chance < 0.8 else _OTHERS + NUMBERS + TEXTS))
    return holder[0]


def _copy(value):
    return json.loads(json.dumps(value))


def _places(holder, depth=0):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list) and depth < 20:
            yield from _places(holder[key], depth + 1)
