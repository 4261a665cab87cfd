"""An agent's redaction rules, applied to text and to JSON of any shape. There is no I/O here."""

import hmac
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import regex

from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid
from evalkit.evaluators.patterns import MAX_SECONDS, check_repeats
from evalkit.services import keyed_text

MARK = "[redacted]"

_MAX_RULES, _MAX_RULE = 100, 1000
_SECONDS_ONCE_SLOW, _MAX_TIMEOUTS = 0.05, 20
_MAX_PATH, _MAX_NAME = 300, 100
_MIN_QUOTED = 4
_VALUE_ENDINGS = ("value", "Value", "VALUE", "values", "Values", "VALUES")

_KEY = re.compile(r"\*?[^*]+\*?")
_MARKS = re.compile(r"(\[redacted(?::[0-9a-f]{16})?\])")
_IDENTIFIER = re.compile(r"(?:(?:^|[._-])(?:id|ID|user|session)|[a-z]Id)$")
_RANDOM_ID = re.compile(r"[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}")
_OPENS_JSON = re.compile(r'\s*[\[{"]')

_ATIF_WORDS = {"schema_version", "timestamp", "source", "type", "media_type"}
_ATIF_FREE = {"arguments", "extra", "tool_definitions"}
_ATIF_TOKENS = {"prompt_token_ids", "completion_token_ids"}


class Rules(msgspec.Struct):
    """As `agents.redaction` holds them."""

    keys: list[str]
    patterns: list[str]
    salt: str
    """Keys the hashes that stand for redacted ids."""


read_rules = msgspec.json.Decoder(Rules).decode


def check_rules(keys: Sequence[str], patterns: Sequence[str]) -> None:
    rules = [*keys, *patterns]
    if len(rules) > _MAX_RULES or any(len(rule) > _MAX_RULE for rule in rules):
        raise Invalid(f"an agent may have {_MAX_RULES} rules of {_MAX_RULE:,} characters at most")
    for key in keys:
        if not _KEY.fullmatch(key) or key != key.strip(". "):
            raise Invalid(f'"{key}" is not a key; write it like email, user.email or *_token')
    for pattern in patterns:
        try:
            check_repeats(pattern)
            if regex.compile(pattern).fullmatch("", timeout=MAX_SECONDS):
                raise Invalid(f"/{pattern}/ matches empty text; use + in place of *")
        except (regex.error, RecursionError, TimeoutError, ValueError) as error:
            raise Invalid(f"/{pattern}/ is not a regular expression: {error}") from None


class _Compiled:
    def __init__(self, stored: bytes) -> None:
        rules = read_rules(stored)
        self.salt = rules.salt
        self.patterns = [regex.compile(pattern) for pattern in rules.patterns]
        self.in_text = []
        paths = "|".join(_wild(key, "[^.]*") for key in rules.keys) or "(?!)"
        self.names = lru_cache(4096)(re.compile(rf"(?i)(?:^|\.)(?:{paths})(?:$|\.)").search)
        if rules.keys:
            last = "|".join(_wild(key.rpartition(".")[2], r"[\w-]{0,60}") for key in rules.keys)
            self.in_text = keyed_text.expressions(last)
        # Far quicker to look for than `in_text`, and most texts have none.
        self.hints = [key.rpartition(".")[2].strip("*").lower() for key in rules.keys]


_compiled = lru_cache(256)(_Compiled)


def alias(salt: str, id: str) -> str:
    """Redacted ids stay distinct, or every user's sessions would be joined into one."""
    if _MARKS.fullmatch(id):
        return id
    return f"[redacted:{hmac.digest(salt.encode(), id.encode(), 'sha256')[:8].hex()}]"


def _wild(key: str, anything: str) -> str:
    return anything.join(map(re.escape, key.split("*")))


class Redactor:
    """For one export or call, whose time it limits.

    A `path` is the dotted keys that lead to a value, through any JSON that text holds.
    """

    def __init__(self, stored: bytes) -> None:
        self._rules = _compiled(stored)
        self.has_keys = bool(self._rules.hints)
        self._timeouts = 0
        self._hidden: set[str] = set()
        self._done: dict[tuple[str, bool], str] = {}

    def value(self, value: Any, path: str = "") -> Any:
        """JSON keeps its shape: under a redacted key, each value that it holds is replaced."""
        kind = type(value)
        if kind is dict:
            paired = self.paired(path, value, value.get)
            return {
                self.key(key): self.value(item, paired.get(key) or self.below(path, key))
                for key, item in value.items()
            }
        if kind is list:
            return [self._item(item, path) for item in value]
        if value is None or value == "":
            return value
        if self._rules.names(path):
            self._hidden.add(str(value))
            return alias(self._rules.salt, str(value)) if _IDENTIFIER.search(path[-9:]) else MARK
        if kind is str:
            return self._text(value, path)
        if kind is int and self._rules.patterns:
            redacted = self._text(digits := str(value), path)
            return value if redacted == digits else redacted
        return value

    def trajectory(self, atif: Any, path: str = "") -> Any:
        """It stays valid ATIF, with its times and totals. Token ids would spell the text out."""
        if type(atif) is list:
            return [self.trajectory(item, path) for item in atif]
        if type(atif) is not dict:
            return self.value(atif, path) if type(atif) is str else atif
        redacted = {}
        for key, item in atif.items():
            if key in _ATIF_WORDS and type(item) is str:
                redacted[key] = item
            elif key not in _ATIF_TOKENS:
                free = key in _ATIF_FREE or (key == "content" and not _is_parts(item))
                walk = self.value if free else self.trajectory
                redacted[key] = walk(item, self.below(path, key))
        return redacted

    def remark(self, text: str) -> str:
        """For text about what was redacted before it, which may quote a value without its key."""
        for hidden in sorted(self._hidden - {MARK}, key=len, reverse=True):
            text = text.replace(hidden, MARK) if len(hidden) >= _MIN_QUOTED else text
        return self._text(text, "")

    def paired(self, path: str, keys: Iterable[str], held: Callable[[str], Any]) -> dict[str, str]:
        """The path of each `value` whose key is in a field beside it, as in `{"name": "ssn"}`.

        In flattened keys, `a.0.name` is beside `a.0.value`.
        """
        values = [key for key in keys if key.endswith(_VALUE_ENDINGS) or key == "val"]
        if not (values and self.has_keys):
            return {}
        records = {key.rpartition(".")[0] for key in values}
        named = {
            record: found
            for key in keys
            if (record := key.rpartition(".")[0]) in records
            and not key.endswith(_VALUE_ENDINGS)
            and (found := self.named(path, held(key)))
        }
        return {key: found for key in values if (found := named.get(key.rpartition(".")[0]))}

    def named(self, path: str, name: Any) -> str | None:
        """The path below `path`, if `name` is a text that a key covers."""
        if type(name) is str and len(name) <= _MAX_NAME:
            below = self.below(path, name)
            return below if self._rules.names(below) else None
        return None

    def key(self, key: str) -> str:
        return self._searched(key, True) if self._rules.patterns else key

    def below(self, path: str, key: str) -> str:
        if len(joined := f"{path}.{key}") <= _MAX_PATH:
            return joined
        named = self._rules.names.__wrapped__(joined)
        return (named[0] + "." if named else "") + joined[-_MAX_PATH // 2 :]

    def _item(self, item: Any, path: str) -> Any:
        if type(item) is list and len(item) == 2 and (named := self.named(path, item[0])):
            return [self.value(item[0], path), self.value(item[1], named)]
        return self.value(item, path)

    def _hide(self, found: Any) -> str:
        self._hidden.update(keyed_text.parts_of(found[0]))
        return MARK if found[0] else ""

    def _text(self, text: str, path: str) -> str:
        if _OPENS_JSON.match(text):
            # Decoded, so that no escape hides a match and no match breaks the JSON.
            try:
                redacted = self.value(held := jsontext.loads(text), path)
                return text if redacted == held else jsontext.dumps(redacted).decode()
            except ValueError:
                pass
            except RecursionError:
                return MARK
        is_id = bool(_IDENTIFIER.search(path[-9:]))
        # A pattern for phone numbers would match some of these by chance.
        if is_id and (_RANDOM_ID.fullmatch(text) or path.endswith("span_id")):
            return text
        return self._searched(text, is_id)

    def _searched(self, text: str, is_id: bool) -> str:
        # Each model call repeats the conversation so far.
        if (redacted := self._done.get((text, is_id))) is None:
            rules, redacted = self._rules, text
            if rules.in_text and any(map(text.lower().__contains__, rules.hints)):
                for form in rules.in_text:
                    redacted = self._replace(form, redacted, self._hide)
            mark = (lambda found: alias(rules.salt, found[0])) if is_id else MARK
            for pattern in rules.patterns:
                parts = _MARKS.split(redacted) if "[redacted" in redacted else [redacted]
                parts[::2] = [self._replace(pattern, part, mark) for part in parts[::2]]
                redacted = "".join(parts)
            self._done[text, is_id] = redacted
        return redacted

    def _replace(self, pattern: Any, text: str, mark: Any) -> str:
        """Text that cannot be searched in time is redacted whole."""
        seconds = (_SECONDS_ONCE_SLOW if self._timeouts else MAX_SECONDS) + len(text) / 1e6
        try:
            replaced: str = pattern.sub(mark, text, timeout=seconds, concurrent=len(text) > 1000)
        except TimeoutError:
            self._timeouts += 1
            if self._timeouts > _MAX_TIMEOUTS:
                raise Invalid(
                    f"the redaction pattern /{pattern.pattern}/ is too slow, so nothing was "
                    "stored; simplify its repeats with `evalkit data redact`"
                ) from None
            return MARK
        return replaced


def _is_parts(content: Any) -> bool:
    return type(content) is list and all(type(part) is dict and "type" in part for part in content)
