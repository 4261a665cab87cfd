"""YAML as people write it, read as JSON.

An unquoted value is a number only if JSON would read it so, and a boolean only as `true` or
`false`. So `NO`, `1:30`, `2021-02-01`, `007` and `+4930123` stay the text that was typed.
"""

import io
import math
import re
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, NoReturn

import yaml
from yaml.events import (
    AliasEvent,
    DocumentEndEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
    StreamEndEvent,
    StreamStartEvent,
)

from evalkit.domain.jsontext import Json
from evalkit.domain.problems import Place, Problem, Problems

MAX_DEPTH = 64
MAX_REPEATED_BYTES = 64 << 20
"""How much a file may grow when its aliases are written out."""

_TEXT_TAG = "tag:yaml.org,2002:str"
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,999}")
_DECIMAL = re.compile(r"-?(?=\.?[0-9])(0|[1-9][0-9]*)?(\.[0-9]+|(\.[0-9]+)?[eE][-+]?[0-9]+)")
_HASH_THEN_DIGIT = re.compile(r" #[0-9]")
_NO_BREAK_SPACE = re.compile(r"^[ -]*(\w+:)?\xa0", re.MULTILINE)
_HINTS = {
    "mapping values are not allowed": 'put text that holds ": " in quotes, or mend the indent',
    "cannot start any token": "indent with spaces, and quote text that starts with @, ` or %",
    "nesting depth": f"it is nested more than {MAX_DEPTH} levels deep",
    "tab character": "indent with spaces, not tabs",
    "unknown escape": "put text that holds a backslash in 'single quotes'",
    "unexpected end of stream": "a closing quote is missing",
}


class YamlFile:
    """`documents` holds the value of each `---` part. A place starts with a document's index."""

    def __init__(self, name: str, text: str) -> None:
        """Raises `Problems` if nothing can be read. Lesser faults go to `problems`."""
        self.name = name
        self.problems: list[Problem] = []
        self.spellings: dict[int, tuple[float, str]] = {}
        """By identity, each decimal that would print otherwise than it was typed."""
        self._text = text
        self._pairs: dict[yaml.Node, dict[Any, tuple[yaml.Node, yaml.Node]]] = {}
        try:
            self.documents = list(_Reader(self, text).documents())
        except yaml.MarkedYAMLError as error:
            raise Problems([self._syntax_problem(error)]) from None
        except yaml.reader.ReaderError as error:
            line = text.encode()[: error.position].count(b"\n") + 1
            message = 'a control character; remove it, or write it in double quotes, like "\\e"'
            raise Problems([Problem(name, line, message)]) from None

    def problem(self, place: Place, message: str) -> Problem:
        """On the line of `place`, or of the nearest thing around it that the file has."""
        return Problem(self.name, self._find(place)[0] + 1, message)

    def as_typed(self, place: Place, value: Any) -> str:
        """The characters that were read as this number or boolean, such as `1.10`."""
        if id(value) in self.spellings:
            return self.spellings[id(value)][1]
        node = self._find(place)[1] if isinstance(value, bool) else None
        return str(node.value if isinstance(node, yaml.ScalarNode) else value)

    @cached_property
    def _nodes(self) -> list[yaml.Node]:
        # A second reading, so that a clean file never pays for positions.
        return list(yaml.compose_all(self._text, yaml.CBaseLoader))

    def _find(self, place: Place) -> tuple[int, yaml.Node | None]:
        if not self._nodes:
            return 0, None
        node = self._nodes[int(place[0])]
        line = node.start_mark.line
        for step in place[1:]:
            if (child := self._child(node, step)) is None:
                return line, None
            line, node = child[0].start_mark.line, child[1]
        return line, node

    def _child(self, node: yaml.Node, step: str | int) -> tuple[yaml.Node, yaml.Node] | None:
        """The key, or for a list the item, and the value."""
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            return node.value[step], node.value[step]
        if not isinstance(node, yaml.MappingNode):
            return None
        if node not in self._pairs:
            self._pairs[node] = {key.value: (key, value) for key, value in node.value}
        pairs = self._pairs[node]
        if step in pairs or "<<" not in pairs:
            return pairs.get(step)
        merged = pairs["<<"][1]
        sources = merged.value if isinstance(merged, yaml.SequenceNode) else [merged]
        return next(filter(None, (self._child(source, step) for source in sources)), None)

    def _syntax_problem(self, error: yaml.MarkedYAMLError) -> Problem:
        cause = error.problem or "a syntax error"
        opened = "end of stream" in cause or "simple key" in (error.context or "")
        mark = error.context_mark if opened else error.problem_mark
        hints = (hint for words, hint in _HINTS.items() if words in cause)
        hint = next(hints, "check the indent, and quote text that holds : # [ ] { } or quotes")
        if pasted := _NO_BREAK_SPACE.search(self._text):
            line = self._text.count("\n", 0, pasted.end()) + 1
            hint = f"line {line} has a no-break space, as pasted text can; type a plain one"
        return Problem(self.name, mark.line + 1 if mark else 1, f"not YAML ({cause}); {hint}")


def scalar(text: str) -> Any:
    """The value of `text` when it is written without quotes."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789-.":
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) and math.isfinite(float(text)) else text


class _Reader:
    """Builds values straight from libyaml's events, several times faster than PyYAML's loaders."""

    def __init__(self, file: YamlFile, text: str) -> None:
        self._file = file
        self._next: Any = yaml.CBaseLoader(text).get_event
        self._lines = text.splitlines() if _HASH_THEN_DIGIT.search(text) else []
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._extents: dict[int, tuple[Any, int, int]] = {}
        """The anchors' entries by the identity of their values, so that each is measured once."""
        self._repeated = 0

    def documents(self) -> Iterator[Any]:
        while type(event := self._next()) is not StreamEndEvent:
            if type(event) is DocumentStartEvent:
                self._anchors.clear()
                yield self._value(self._next(), 0)

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is AliasEvent:
            return self._alias(event, depth)
        if event.tag and event.tag != _TEXT_TAG:
            self._note(event, "YAML tags are not read; put text that starts with ! in quotes")
        if kind is ScalarEvent:
            value = event.value
            if event.implicit[0]:
                value = scalar(value)
                if type(value) is float and repr(value) != event.value:
                    self._file.spellings[id(value)] = value, event.value
                if self._lines:
                    self._check_comment(event)
        elif depth >= MAX_DEPTH:
            self._fail(event, f"nested more than {MAX_DEPTH} levels deep")
        elif kind is MappingStartEvent:
            value = self._mapping(event.flow_style, depth + 1)
        else:
            value = []
            while type(item := self._next()) is not SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchor(event, value)
        return value

    def _anchor(self, event: Any, value: Any) -> None:
        if event.anchor in self._anchors:
            self._fail(event, f'the anchor "&{event.anchor}" is set twice; rename one')
        self._anchors[event.anchor] = self._extents[id(value)] = (value, *self._extent(value))

    def _mapping(self, in_braces: bool, depth: int) -> Json:
        mapping: Json = {}
        while type(key := self._next()) is not MappingEndEvent:
            if type(key) is not ScalarEvent:
                self._fail(key, "a key must be text; put text that starts with { or [ in quotes")
            name, event = key.value, self._next()
            if key.anchor:
                self._anchor(key, name)
            if name in mapping:
                self._note(key, f'"{name}" is given twice; remove one, or start a new "- " item')
            mapping[name] = value = self._value(event, depth)
            if value is None and in_braces and type(event) is ScalarEvent and not event.value:
                self._note(key, f'"{name}" has no value; inside {{ }}, quote text with a comma')
            if name == "<<":
                merge_key = key
        return self._merged(mapping, merge_key) if "<<" in mapping else mapping

    def _merged(self, mapping: Json, key: Any) -> Json:
        if not key.implicit[0]:
            return mapping
        sources = mapping.pop("<<")
        merged: Json = {}
        for source in reversed(sources if isinstance(sources, list) else [sources]):
            if isinstance(source, dict):
                merged |= source
            else:
                self._note(key, '"<<" merges a mapping, like `<<: *defaults`')
        return merged | mapping

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            self._fail(event, f'no anchor "&{event.anchor}" above; quote text that starts with *')
        value, size, height = self._anchors[event.anchor]
        self._repeated += size
        if self._repeated > MAX_REPEATED_BYTES:
            self._fail(event, f"aliases repeat more than {MAX_REPEATED_BYTES >> 20} MiB")
        if depth + height > MAX_DEPTH:
            self._fail(event, f"nested more than {MAX_DEPTH} levels deep")
        return value

    def _check_comment(self, event: Any) -> None:
        """`Where is order #123?` would lose its end."""
        end = event.end_mark
        if end.line < len(self._lines) and _HASH_THEN_DIGIT.match(
            self._lines[end.line], end.column
        ):
            self._note(event, 'YAML drops all from " #" on as a comment; put the text in quotes')

    def _note(self, event: Any, message: str) -> None:
        self._file.problems.append(Problem(self._file.name, event.start_mark.line + 1, message))

    def _fail(self, event: Any, message: str) -> NoReturn:
        self._note(event, message)
        raise Problems(self._file.problems)

    def _extent(self, value: Any) -> tuple[int, int]:
        """Roughly the bytes that a value takes once it is loaded, and its levels of nesting."""
        if id(value) in self._extents:
            return self._extents[id(value)][1:]
        if not isinstance(value, dict | list):
            return 16 + len(str(value)), 0
        items = [*value, *value.values()] if isinstance(value, dict) else value
        extents = [self._extent(item) for item in items]
        return 16 + sum(size for size, _ in extents), 1 + max((h for _, h in extents), default=0)


_tag_of: Any = yaml.resolver.Resolver().resolve
_node_of = yaml.representer.SafeRepresenter().represent_data
_MAPPING = MappingStartEvent(None, None, True, flow_style=False), MappingEndEvent()
_LIST = SequenceStartEvent(None, None, True, flow_style=False), SequenceEndEvent()


@lru_cache(maxsize=1024)
def _text_event(text: str) -> ScalarEvent:
    plain = (
        isinstance(scalar(text), str) and _tag_of(yaml.ScalarNode, text, (True, False)) == _TEXT_TAG
    )
    return ScalarEvent(None, None, (plain, True), text, style="|" if "\n" in text else None)


def _write(value: Any, emit: Callable[[Any], None]) -> None:
    """Straight to libyaml, several times faster than PyYAML's dumpers."""
    if isinstance(value, str):
        emit(_text_event(value))
    elif isinstance(value, dict | list | tuple):
        start, end = _MAPPING if isinstance(value, dict) else _LIST
        emit(start)
        for item in chain.from_iterable(value.items()) if isinstance(value, dict) else value:
            _write(item, emit)
        emit(end)
    else:
        emit(ScalarEvent(None, None, (True, False), _node_of(value).value))


def dumps(value: Any) -> str:
    """YAML that `YamlFile`, and other readers too, read back as this JSON value."""
    emit = yaml.CSafeDumper(out := io.StringIO(), allow_unicode=True, width=100).emit
    emit(StreamStartEvent())
    emit(DocumentStartEvent())
    _write(value, emit)
    emit(DocumentEndEvent())
    emit(StreamEndEvent())
    return out.getvalue()
