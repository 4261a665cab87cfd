"""The few facts about each span that sessions and their totals need."""

import logging

import msgspec

from evalkit.collector.mapping import messages
from evalkit.collector.mapping.engine import AGENT, MODEL, OTHER, TOOL, Mapping, Reader
from evalkit.collector.mapping.sources import to_name
from evalkit.collector.otlp.records import Span
from evalkit.domain import run_marks
from evalkit.domain.defaults import MAX_TEXT
from evalkit.domain.imported import (
    Imported,
    digest_document,
    first_question,
    read_document,
)
from evalkit.domain.names import stored_id
from evalkit.domain.times import LATEST
from evalkit.domain.trajectories import extra, final_answer

log = logging.getLogger(__name__)


_NO_PARENT = bytes(8)
_MAX_CLIMB = 32


class Facts(msgspec.Struct, array_like=True, omit_defaults=True, eq=False, gc=False):
    """Stored by position: add fields only at the end, and raise the engine's version."""

    id: bytes
    parent: bytes
    start: int
    end: int
    failed: bool
    kind: int = OTHER
    session: str = ""
    user: str = ""
    name: str = ""
    """A tool's name, or a model call's span name."""
    call_id: str = ""
    """A tool call's id, or a model's response id."""
    question: str = ""
    answer: str = ""
    model: str = ""
    provider: str = ""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    issued: tuple[tuple[str, str], ...] = ()
    """The id and name of each tool call in a model's reply."""
    cache_write_tokens: int | None = None
    cost_usd: float | None = None
    source: str = ""
    imported: Imported | None = None
    failed_calls: tuple[str, ...] = ()
    """The ids of the tool calls that a model's prompt reports as failed."""


class Digest(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    spans: list[Facts]
    awaited: tuple[bytes, ...] = ()
    """Spans that the chunk holds log records of, but does not hold itself."""


def read_facts(spans: list[Span], mapping: Mapping) -> list[Facts]:
    """For spans of one trace. A span that the mapping cannot read still gets its ids and times."""
    all_facts, models = [], []
    for span in spans:
        otlp = span.otlp
        start, end, parent = otlp.start_time_unix_nano, otlp.end_time_unix_nano, otlp.parent_span_id
        if not 0 < start <= end <= LATEST:
            start = min(start or end, LATEST)
            end = min(max(start, end), LATEST)
        if parent == _NO_PARENT:
            parent = b""
        facts = Facts(otlp.span_id, parent, start, end, span.shape.failed)
        all_facts.append(facts)
        try:
            reader = mapping.reader(span)
            _read(facts, span, reader)
        except Exception:
            _report_once()
        if facts.kind == MODEL:
            models.append((facts, span, reader))
    if models:
        _keep_needed_text(all_facts, models)
    return all_facts


_reported = False


def _report_once() -> None:
    global _reported
    if not _reported:
        _reported = True
        log.exception("a span could not be read; it is kept, and later ones are not logged")


def _read(facts: Facts, span: Span, reader: Reader) -> None:
    if reader.session_id and (session := reader.session_id(span)):
        facts.session = stored_id(session)
    if reader.user and (user := reader.user(span)):
        facts.user = stored_id(user)
    if reader.source:
        facts.source = reader.source(span) or ""
        if reader.atif and facts.source == run_marks.IMPORTED:
            _read_imported(facts, reader.atif(span))
        return
    facts.kind = kind = reader.kind
    if kind == MODEL:
        _read_model(facts, span, reader)
    elif kind == TOOL:
        facts.name = (reader.tool_name and reader.tool_name(span)) or span.otlp.name or "tool"
        if reader.tool_call_id:
            facts.call_id = reader.tool_call_id(span) or ""
        if reader.error and reader.error(span):
            facts.failed = True
    elif kind == AGENT:
        facts.question = reader.stated("input", span)[:MAX_TEXT]
        facts.answer = reader.stated("output", span)[:MAX_TEXT]


def _read_imported(facts: Facts, text: object) -> None:
    if document := read_document(text):
        facts.imported = digest_document(document)
        facts.question = first_question(document)[:MAX_TEXT]
        facts.answer = (final_answer(document) or "")[:MAX_TEXT]
        facts.user = stored_id(to_name(extra(document, "user")) or "")


def _read_model(facts: Facts, span: Span, reader: Reader) -> None:
    facts.name = span.otlp.name
    if reader.model:
        facts.model = reader.model(span) or ""
    if reader.provider:
        facts.provider = reader.provider(span) or ""
    if reader.response_id:
        facts.call_id = reader.response_id(span) or ""
    if reader.prompt_tokens:
        facts.prompt_tokens = reader.prompt_tokens(span)
    if reader.completion_tokens:
        facts.completion_tokens = reader.completion_tokens(span)
    if reader.cached_tokens or reader.cache_write_tokens:
        _read_cache(facts, span, reader)
    if reader.cost_usd:
        facts.cost_usd = reader.cost_usd(span)
    if reader.failed_calls:
        facts.failed_calls = reader.failed_calls(span) or ()
    if reply := reader.brief_reply(span):
        facts.answer, facts.issued = reply[0][:MAX_TEXT], reply[1]
    elif not _shows_a_call(facts, span, reader):
        facts.kind = OTHER


def _read_cache(facts: Facts, span: Span, reader: Reader) -> None:
    if reader.cached_tokens:
        facts.cached_tokens = reader.cached_tokens(span)
    if reader.cache_write_tokens:
        facts.cache_write_tokens = reader.cache_write_tokens(span) or None
    cached = (facts.cached_tokens or 0) + (facts.cache_write_tokens or 0)
    if cached and facts.prompt_tokens is not None:
        # More cached tokens than input proves that the input leaves them out.
        beside = reader.rule.prompt_includes_cached is False or cached > facts.prompt_tokens
        facts.prompt_tokens += cached if beside else 0


def _shows_a_call(facts: Facts, span: Span, reader: Reader) -> bool:
    """Frameworks also give the model kind to spans that only prepare a request."""
    if facts.prompt_tokens or facts.completion_tokens or facts.call_id or facts.failed:
        return True
    if span.otlp.dropped_attributes_count or reader.value("finish_reason", span, to_name):
        return True
    return bool(facts.model and reader.prompt(span))


def _keep_needed_text(all_facts: list[Facts], models: list[tuple[Facts, Span, Reader]]) -> None:
    """A session shows only its first question and last answer, and prompts are costly to read.

    So model calls that must end up in one session keep one of each, or none if the root has it.
    """
    by_id = {facts.id: facts for facts in all_facts}
    lineages: dict[tuple[bytes, str], tuple[bytes, str]] = {}
    groups: dict[tuple[bytes, str], list[tuple[Facts, Span, Reader]]] = {}
    for model in models:
        place = (model[0].parent, model[0].session)
        if place not in lineages:
            lineages[place] = _lineage(model[0], by_id)
        groups.setdefault(lineages[place], []).append(model)
    for (top, session), group in groups.items():
        root = by_id.get(top)
        if not (root and root.kind == AGENT and not root.parent and root.session == session):
            root = None
        if not (root and root.question):
            _read_first_question(group)
        answered = [facts for facts, _, _ in group if facts.answer]
        last = None if root and root.answer else max(answered, key=by_end, default=None)
        for facts in answered:
            if facts is not last:
                facts.answer = ""


def _lineage(facts: Facts, by_id: dict[bytes, Facts]) -> tuple[bytes, str]:
    """The outermost ancestor that is known of, and the outermost session id on the way."""
    session = facts.session
    for _ in range(_MAX_CLIMB):
        if (parent := by_id.get(facts.parent)) is None:
            break
        facts, session = parent, parent.session or session
    return facts.parent or facts.id, session


def _read_first_question(group: list[tuple[Facts, Span, Reader]]) -> None:
    for facts, span, reader in sorted(group, key=lambda model: by_start(model[0])):
        try:
            prompt = reader.prompt(span)
        except Exception:
            _report_once()
            continue
        for message in reversed(prompt):
            if message.role == messages.USER and message.text:
                facts.question = message.text[:MAX_TEXT]
                return


def by_start(facts: Facts) -> tuple[int, int, bytes]:
    # Where clocks tie, the call with the longer history is the later.
    return facts.start, facts.prompt_tokens or 0, facts.id


def by_end(facts: Facts) -> tuple[int, int, bytes]:
    return facts.end, facts.prompt_tokens or 0, facts.id
