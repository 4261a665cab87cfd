"""The mapping format: its fields, its presets, and how one mapping extends another."""

import math
import re
from functools import cache
from importlib import resources
from typing import Annotated, Any, Literal

import jmespath
import msgspec
from jmespath.functions import Functions
from msgspec import Meta, Struct, field

from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid, TooLarge
from evalkit.domain.jsontext import Json
from evalkit.domain.names import suggestion

MAX_BYTES = 256 << 10
MAX_RULES, MAX_SOURCES = 500, 100
_MAX_COPIES = 1000
SPAN_NAME = "$name"
"""Stands for the span's name wherever an attribute's key is expected."""

_PRESETS = resources.files(__package__) / "presets"


class Source(Struct, forbid_unknown_fields=True, frozen=True):
    """Where a value is. Give attribute, prefix or resource; or event, with or without attribute."""

    attribute: str | None = None
    prefix: Annotated[str, Meta(description="Gathers flattened keys into objects.")] | None = None
    skip: Annotated[list[str], Meta(description="Key segments that prefix leaves out.")] = []
    event: Annotated[str | list[str], Meta(description="Span events or log records.")] = []
    resource: str | None = None
    decode: Literal["json", "repr", "text", "raw"] | None = None
    path: Annotated[str, Meta(description="JMESPath, applied to the decoded JSON.")] | None = None


Sources = str | Source | list[str | Source]
"""The first that has a value is used. A string is an attribute's key."""


class Rule(Struct, forbid_unknown_fields=True, kw_only=True):
    """Reads the spans that meet `when`, unless an earlier rule does."""

    name: str = ""
    like: Annotated[str, Meta(description="A rule that supplies what this one omits.")] = ""
    when: dict[str, bool | str | list[str]] = {}
    kind: Literal["model", "tool", "agent", "handoff", "setup", "other"] | None = None
    input: Sources = []
    output: Sources = []
    system: Sources = []
    reasoning: Sources = []
    tool_calls: Sources = []
    tool_definitions: Sources = []
    finish_reason: Sources = []
    model: Sources = []
    provider: Sources = []
    response_id: Sources = []
    prompt_tokens: Sources = []
    completion_tokens: Sources = []
    cached_tokens: Sources = []
    cache_write_tokens: Sources = []
    reasoning_tokens: Sources = []
    cost_usd: Sources = []
    prompt_includes_cached: bool | None = None
    tool_name: Sources = []
    tool_call_id: Sources = []
    error: Annotated[Sources, Meta(description="A value marks a tool run as failed.")] = []
    failed_results: Annotated[Sources, Meta(description="Messages that report failed tools.")] = []
    agent_name: Sources = []


_SETTINGS = ("kind", "when", "prompt_includes_cached")
SOURCE_FIELDS = tuple(f for f in Rule.__struct_fields__ if f not in ("name", "like", *_SETTINGS))


class Document(Struct, forbid_unknown_fields=True):
    """How evalkit reads an agent's spans."""

    schema: str = field(default="", name="$schema")
    description: str = ""
    extends: Annotated[str | list[str], Meta(description="Presets, tried after this.")] = []
    session_id: Sources = []
    user: Sources = []
    rules: list[Rule] = []


def preset_names() -> list[str]:
    return sorted(file.name.removesuffix(".json") for file in _PRESETS.iterdir())


@cache
def preset(name: str) -> bytes:
    if name not in (names := preset_names()):
        raise Invalid(f'there is no preset "{name}"; the presets are {", ".join(names)}')
    return (_PRESETS / f"{name}.json").read_bytes()


def check_mapping(sent: bytes) -> bytes:
    """From a mapping or a preset's name, in JSON, to the document to store."""
    if len(sent) > MAX_BYTES:
        raise TooLarge(f"a mapping may have {MAX_BYTES >> 10} KiB at most")
    value = jsontext.loads(sent)
    document = jsontext.dumps({"extends": value} if isinstance(value, str) else value)
    if not resolve(document).rules:
        raise Invalid('the mapping has no rules; add some, or add "extends": "auto"')
    return document


def resolve(text: bytes) -> Document:
    """The mapping with its presets and each `like` written out."""
    own = _parse(text)
    if len(own.rules) > MAX_RULES:
        raise _invalid("rules", f"a mapping may have {MAX_RULES} rules at most")
    _check_sources(own.session_id, "session_id")
    _check_sources(own.user, "user")
    bases = [_resolved_preset(name) for name in dict.fromkeys(as_list(own.extends))]
    known = {rule.name: rule for base in bases for rule in base.rules}
    # A rule may be like one further down, since special cases have to come first.
    names = {rule.name for rule in own.rules} - known.keys() - {""}
    rules = {}
    for number, rule in sorted(enumerate(own.rules), key=lambda pair: pair[1].like in names):
        rules[number] = known[rule.name] = _resolve_rule(rule, known, f"rules[{number}]")
    return Document(
        session_id=_joined(own.session_id, _inherited(bases, "session_id")),
        user=_joined(own.user, _inherited(bases, "user")),
        rules=[rules[number] for number in sorted(rules)] + _inherited(bases, "rules"),
    )


def _inherited(bases: list[Document], name: str) -> list[Any]:
    """What several presets share comes after what each of them adds."""
    items = [item for base in bases for item in getattr(base, name)]
    return [item for place, item in enumerate(items) if item not in items[place + 1 :]]


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value]


def json_schema() -> Json:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | msgspec.json.schema(
        Document
    )


@cache
def _resolved_preset(name: str) -> Document:
    return resolve(preset(name))


def _parse(text: bytes) -> Document:
    try:
        return msgspec.json.decode(text, type=Document)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at ")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        fields = {*Document.__struct_fields__, *Rule.__struct_fields__, *Source.__struct_fields__}
        problem = f'unknown field "{unknown[1]}"{suggestion(unknown[1], fields - {unknown[1]})}'
    raise _invalid(place.strip("`$."), problem)


def _invalid(place: str, problem: str) -> Invalid:
    return Invalid(f"the mapping is not valid{f' at {place}' if place else ''}: {problem}")


def _joined(first: Sources, then: Sources) -> list[str | Source]:
    sources = as_list(first)
    return sources + [source for source in as_list(then) if source not in sources]


def _resolve_rule(rule: Rule, known: dict[str, Rule], place: str) -> Rule:
    base = Rule()
    if rule.like:
        if rule.like not in known:
            hint = suggestion(rule.like, known) or '; does "extends" name its preset?'
            raise _invalid(f"{place}.like", f'there is no rule "{rule.like}"{hint}')
        base = known[rule.like]
    fields: Json = {"name": rule.name or place}
    for name in _SETTINGS:
        own = getattr(rule, name)
        fields[name] = getattr(base, name) if own in (None, {}) else own
    for name in SOURCE_FIELDS:
        _check_sources(getattr(rule, name), f"{place}.{name}")
        fields[name] = _joined(getattr(rule, name), getattr(base, name))
        if len(fields[name]) > MAX_SOURCES:
            raise _invalid(f"{place}.{name}", f"a field may have {MAX_SOURCES} sources at most")
    if not (fields["kind"] and fields["when"]):
        raise _invalid(place, 'a rule needs "kind" and "when", or "like"')
    return Rule(**fields)


def _check_sources(sources: Sources, place: str) -> None:
    for source in as_list(sources):
        if isinstance(source, str):
            continue
        given = [source.attribute or source.event, source.prefix, source.resource]
        if sum(map(bool, given)) != 1:
            raise _invalid(place, 'give one of "attribute", "prefix", "resource" and "event"')
        if source.path is not None:
            _check_path(source.path, place)


def _copies(node: Any) -> int:
    """At most how often a result holds its input. Each `[@, @]` in a pipe would double it."""
    parts = [_copies(child) for child in node["children"] if isinstance(child, dict)]
    if node["type"] in ("multi_select_list", "multi_select_dict", "function_expression"):
        return sum(parts) or 1
    if node["type"] in ("or_expression", "and_expression", "comparator"):
        return max(parts)
    return math.prod(parts)


def _check_path(path: str, place: str) -> None:
    try:
        nodes: list[Any] = [jmespath.compile(path).parsed]
        if _copies(nodes[0]) > _MAX_COPIES:
            raise _invalid(place, f"the path makes over {_MAX_COPIES:,} copies of its value")
    except (ValueError, RecursionError) as error:
        raise _invalid(place, f'"{path}" is not JMESPath: {error}'.partition("\n")[0]) from None
    while nodes:
        node = nodes.pop()
        nodes += (child for child in node["children"] if isinstance(child, dict))
        if node["type"] == "function_expression" and node["value"] not in Functions.FUNCTION_TABLE:
            raise _invalid(place, f'JMESPath has no function "{node["value"]}"')
