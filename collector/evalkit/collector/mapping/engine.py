"""A compiled mapping. Digests and trajectories both read spans through it."""

import zlib
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import msgspec

from evalkit.collector.mapping import document, messages, payloads
from evalkit.collector.mapping.document import SPAN_NAME, Rule, Source, as_list
from evalkit.collector.mapping.flat_replies import Brief, FlatReplies
from evalkit.collector.mapping.messages import Message
from evalkit.collector.mapping.reprs import with_reprs_read
from evalkit.collector.mapping.sources import Read, bind, to_count, to_name, to_number
from evalkit.collector.otlp.records import Shape, Span
from evalkit.domain import run_marks

ENGINE_VERSION = 2
"""Raise it when the same spans and mapping would get another digest: history is then re-read."""

OTHER, MODEL, TOOL, AGENT, HANDOFF, SETUP = range(6)
KIND_NAMES = ("other", "model", "tool", "agent", "handoff", "setup")

_NO_RULE = Rule(kind="other")
_MAX_REMEMBERED = 64


class Reader:
    """One rule, ready for spans of one shape. A field is None if that shape cannot have it."""

    def __init__(self, mapping: document.Document, rule: Rule, shape: Shape) -> None:
        self.rule = rule
        self.shape = shape
        self.kind = KIND_NAMES.index(rule.kind or "other")
        self.session_id = bind([run_marks.SESSION_ID, *as_list(mapping.session_id)], shape, to_name)
        self.source = bind(run_marks.SOURCE, shape, to_name)
        self.atif = bind(run_marks.TRAJECTORY, shape)
        self.user = bind(mapping.user, shape, to_name)
        self.model = bind(rule.model, shape, to_name)
        self.provider = bind(rule.provider, shape, to_name)
        self.response_id = bind(rule.response_id, shape, to_name)
        self.prompt_tokens = bind(rule.prompt_tokens, shape, to_count)
        self.completion_tokens = bind(rule.completion_tokens, shape, to_count)
        self.cached_tokens = bind(rule.cached_tokens, shape, to_count)
        self.cache_write_tokens = bind(rule.cache_write_tokens, shape, to_count)
        self.cost_usd = bind(rule.cost_usd, shape, to_number)
        self.tool_name = bind(rule.tool_name, shape, to_name)
        self.tool_call_id = bind(rule.tool_call_id, shape, to_name)
        self.error = bind(rule.error, shape)
        self.failed_calls = bind(rule.failed_results, shape, _failed_calls)
        self._output = bind(self._sources("output"), shape) if self.kind == MODEL else None
        self._flat_replies = self._find_flat_replies() if self._output else None
        self._bound: dict[str, Read | None] = {}

    def value(self, field: str, span: Span, convert: Callable[[Any], Any] | None = None) -> Any:
        """For fields that are costly to bind and seldom read. Give a field always one `convert`."""
        if field not in self._bound:
            self._bound[field] = bind(self._sources(field), self.shape, convert)
        return read(span) if (read := self._bound[field]) else None

    def _sources(self, field: str) -> list[str | Source]:
        sources = as_list(getattr(self.rule, field))
        if self.kind == MODEL and field in ("input", "output", "system", "tool_calls"):
            return list(map(_as_json, sources))
        return sources

    def prompt(self, span: Span) -> list[Message]:
        """What a model call was given, its system prompt first."""
        system = messages.read_messages(self.value("system", span), messages.SYSTEM)
        return system + messages.read_messages(self.value("input", span), messages.USER)

    def reply(self, span: Span) -> Message | None:
        """What a model call answered; None if the span does not say."""
        reply = None
        if self._output and (said := self._output(span)) is not None:
            reply = messages.as_reply(messages.read_messages(said, messages.ASSISTANT))
        if self.rule.tool_calls and (calls := self.value("tool_calls", span)):
            reply = reply or Message(messages.ASSISTANT)
            reply.calls = reply.calls or messages.read_calls(calls)
        if self.rule.reasoning and (reasoning := self.value("reasoning", span)):
            reply = reply or Message(messages.ASSISTANT)
            reply.reasoning = reply.reasoning or str(reasoning)
        return reply

    def brief_reply(self, span: Span) -> Brief | None:
        if self._flat_replies and (brief := self._flat_replies.brief(span)):
            return brief
        if (reply := self.reply(span)) is None:
            return None
        return (reply.text, tuple([(call.id, call.name) for call in reply.calls]))

    def _find_flat_replies(self) -> FlatReplies | None:
        first = next(s for s in self._sources("output") if bind(s, self.shape))
        if isinstance(first, Source) and first.prefix and not (first.path or self.rule.tool_calls):
            return FlatReplies(first.prefix, self.shape, self.reply)
        return None

    def reads_events(self) -> bool:
        """Whether the span's input or output is in no attribute, and may be in its events."""
        return any(
            isinstance(first, Source) and first.event
            for field in ("input", "output")
            if (first := next((s for s in self._sources(field) if bind(s, self.shape)), None))
        )

    def stated(self, field: str, span: Span) -> str:
        """An agent span's input or output, if that is plain text."""
        text: str = self.value(field, span, payloads.prose) or ""
        return text


def _failed_calls(value: Any) -> tuple[str, ...]:
    said = messages.read_messages(with_reprs_read(value), messages.TOOL)
    return tuple([r.call_id for message in said for r in message.results if r.failed and r.call_id])


def _as_json(source: str | Source) -> Source:
    """Messages are JSON unless a source says that they are text."""
    if isinstance(source, str):
        return Source(attribute=source, decode="json")
    return source if source.decode else msgspec.structs.replace(source, decode="json")


class _Plan:
    """The rules that spans of one shape may meet, and the values that choose among them."""

    def __init__(self, mapping: document.Document, shape: Shape) -> None:
        self._mapping = mapping
        self._rules: list[Rule] = []
        keys: dict[str, None] = {}
        for rule in mapping.rules:
            if all(
                (key == SPAN_NAME or key in shape.places) == (wanted is not False)
                for key, wanted in rule.when.items()
            ):
                self._rules.append(rule)
                compared = [key for key, wanted in rule.when.items() if type(wanted) is not bool]
                keys |= dict.fromkeys(compared)
                if not compared:
                    break
        self._keys = list(keys)
        probes = [probe for key in keys if (probe := bind(key, shape, to_name))]
        self.probe: Read = probes[0] if len(probes) == 1 else _together(probes)
        self.chosen: dict[Any, Reader] = {}
        self._readers: dict[int, Reader] = {}

    def choose(self, probed: Any, shape: Shape) -> Reader:
        values = dict(zip(self._keys, [probed] if len(self._keys) == 1 else probed, strict=True))
        rule = next((rule for rule in self._rules if _meets(rule, values)), _NO_RULE)
        if (reader := self._readers.get(id(rule))) is None:
            reader = self._readers[id(rule)] = Reader(self._mapping, rule, shape)
        if len(self.chosen) < _MAX_REMEMBERED and len(str(probed)) < 500:
            self.chosen[probed] = reader
        return reader


def _together(probes: list[Read]) -> Read:
    return lambda span: tuple([probe(span) for probe in probes])


def _meets(rule: Rule, values: dict[str, str | None]) -> bool:
    return all(
        any(fnmatchcase((values[key] or "").lower(), p.lower()) for p in as_list(wanted))
        for key, wanted in rule.when.items()
        if type(wanted) is not bool
    )


class Mapping:
    def __init__(self, text: bytes) -> None:
        self.text = text
        self.document = document.resolve(text)
        self.stamp = zlib.crc32(msgspec.json.encode([ENGINE_VERSION, self.document]))
        """Digests carry it, so that those made by other rules or another engine are known."""

    def reader(self, span: Span) -> Reader:
        shape = span.shape
        plan: _Plan | None = shape.plans.get(self)
        if plan is None:
            if len(shape.plans) >= _MAX_REMEMBERED:
                shape.plans.clear()
            plan = shape.plans[self] = _Plan(self.document, shape)
        probed = plan.probe(span)
        return plan.chosen.get(probed) or plan.choose(probed, shape)


compile_mapping = lru_cache(maxsize=256)(Mapping)


def default_mapping() -> Mapping:
    return compile_mapping(document.check_mapping(b'"auto"'))


def prepare_default_mapping() -> None:
    """Reading the presets takes several exports' time, which the first should not wait for."""
    default_mapping()
