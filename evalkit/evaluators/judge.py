"""The judge: a model behind any OpenAI-compatible chat endpoint."""

import asyncio
import hashlib
import re
from contextlib import suppress
from typing import Any, NamedTuple, Protocol
from weakref import WeakValueDictionary

from evalkit.domain import jsontext
from evalkit.domain.errors import EvalkitError, Invalid, Unavailable
from evalkit.domain.jsontext import Json
from evalkit.domain.scores import JudgeUsage
from evalkit.evaluators.endpoint import Endpoint, Reply
from evalkit.evaluators.questions import REPLY_FORMAT, VERDICT_SCHEMA, Question, Verdict

MAX_MATERIAL = 200_000
"""Characters of a run that the judge sees; fewer when its context turns out to be smaller."""
MIN_MATERIAL = 1_000
OUTPUT_TOKENS = 4_096
"""Reasoning counts against it too. A reply that is cut off is asked for again with more."""

_FORMATS: tuple[Json | None, ...] = (
    {
        "type": "json_schema",
        "json_schema": {"name": "verdict", "strict": True, "schema": VERDICT_SCHEMA},
    },
    {"type": "json_object"},
    None,
)
_CAPS = ("max_completion_tokens", "max_tokens", None)
_Dialect = tuple[Json | None, str | None]
_DIALECTS: list[_Dialect] = [(form, cap) for form in _FORMATS for cap in _CAPS]
_BLAMES_CAP = re.compile("max_(completion_)?tokens|in the completion|output tokens")
_WORD = re.compile(r"\w+")


class JudgeSettings(NamedTuple):
    model: str
    base_url: str
    effort: str | None = None


def chosen_judge(
    default: JudgeSettings | None, model: str | None, base_url: str | None, effort: str | None
) -> JudgeSettings:
    """The default, with the parts that are given replaced. An empty effort means none."""
    default = default or JudgeSettings("", "")
    model, base_url = model or default.model, base_url or default.base_url
    if not (model and base_url):
        raise Invalid(
            "these cases need a judge, and the server has no default; give both a judge model and "
            "a judge base URL, or ask an admin to run `evalkit judge-default set`"
        )
    effort = default.effort if effort is None else effort
    return JudgeSettings(model, base_url.rstrip("/"), effort or None)


class Ruling(NamedTuple):
    verdict: Verdict | None
    usage: JudgeUsage
    problem: str = ""
    """Why there is no verdict."""
    raw_reply: str = ""


class VerdictStore(Protocol):
    """One agent's verdicts, by the hash of what was asked and of whom."""

    async def find(self, key: str) -> Verdict | None: ...

    async def record(
        self,
        key: str,
        run_id: str,
        verdict: Verdict | None,
        model: str,
        calls: list[Json],
        material: list[str],
    ) -> float | None:
        """Keep the verdict, if any, and return what the calls cost; None if that is unknown.

        `material` lets the server redact what the reason quotes from it.
        """


class _NoVerdict(Exception):
    def __init__(self, problem: str, raw_reply: str = "") -> None:
        self.problem, self.raw_reply = problem, raw_reply


class _TooLong(_NoVerdict):
    pass


class Judge:
    """Share one between all the runs of an experiment, on one event loop."""

    def __init__(
        self,
        settings: JudgeSettings,
        api_key: str | None = None,
        store: VerdictStore | None = None,
        *,
        concurrency: int = 8,
    ) -> None:
        self.settings = settings
        self._store = store
        url = settings.base_url.rstrip("/") + "/chat/completions"
        headers = {"authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        self._endpoint = Endpoint("the judge", url, headers, concurrency=concurrency, timeout=600)
        self._dialect = _DIALECTS[0]
        self._asking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    async def ask(self, question: Question, run_id: str) -> Ruling:
        """A judge that breaks gives a ruling with no verdict, never a default one."""
        model, base_url, effort = self.settings
        asked = [model, base_url.rstrip("/"), effort or "", question.messages(question.size)]
        key = hashlib.sha256(jsontext.dumps(asked)).hexdigest()
        # Repetitions often give the same answer at the same moment; one of them pays.
        async with self._asking.setdefault(key, asyncio.Lock()):
            with suppress(Unavailable):
                if self._store and (known := await self._store.find(key)):
                    return Ruling(known, JudgeUsage(model, 0, 0, 0, 0.0, reused=True))
            return await self._rule(question, key, run_id)

    async def _rule(self, question: Question, key: str, run_id: str) -> Ruling:
        calls: list[Json] = []
        verdict, sent, problem, raw_reply = None, None, "", ""
        try:
            verdict, sent = await self._within_context(question, calls)
        except _NoVerdict as error:
            problem, raw_reply = error.problem, error.raw_reply
        except Unavailable as error:
            problem = str(error)
        cost = None if calls else 0.0
        if self._store and calls:
            blocks = question.blocks.values() if question.size <= _MAX_REPORTED else ()
            material = [piece for pieces in blocks for piece in pieces]
            # A verdict that was paid for is worth more than its place in the cache.
            with suppress(EvalkitError):
                cost = await self._store.record(
                    key, run_id, verdict, self.settings.model, calls, material
                )
        counts = [total([call.get(name) for call in calls]) for name in TOKEN_COUNTS]
        usage = JudgeUsage(self.settings.model, counts[0], counts[1], counts[2], cost, False, sent)
        return Ruling(verdict, usage, problem, raw_reply)

    async def _within_context(self, question: Question, calls: list[Json]) -> tuple[Verdict, Json]:
        room = min(question.size, MAX_MATERIAL)
        while True:
            try:
                verdict, sent = await self._converse(question, room, calls)
                break
            except _TooLong:
                if room <= MIN_MATERIAL:
                    raise
                room = max(room // 2, MIN_MATERIAL)
        if room < question.size:
            note = f"the judge saw about {room:,} of {question.size:,} characters"
            verdict = Verdict(verdict.passed, f"{verdict.reason} (Shortened: {note}.)")
        return verdict, sent

    async def _converse(
        self, question: Question, room: int, calls: list[Json]
    ) -> tuple[Verdict, Json]:
        messages, cap = question.messages(room), OUTPUT_TOKENS
        for _ in range(2):
            reply, sent = await self._send(messages, cap)
            content, fault = _read_completion(reply, messages, calls)
            try:
                if not fault:
                    return question.read(content), sent
            except ValueError as error:
                fault = str(error)
            if fault == _CUT_OFF:
                cap *= 4
            else:
                reminder = f"{messages[1]['content']}\n\n{REPLY_FORMAT}"
                messages = [messages[0], {"role": "user", "content": reminder}]
        raise _NoVerdict(f"the judge's reply was unusable twice: {fault}", content or reply.text)

    async def _send(self, messages: list[Json], cap: int) -> tuple[Reply, Json]:
        """After a refusal, change one thing at a time, and remember what worked."""
        untried = _DIALECTS[_DIALECTS.index(self._dialect) :]
        first_refusal = None
        while untried:
            form, cap_name = untried.pop(0)
            sent: Json = {cap_name: cap} if cap_name else {}
            if self.settings.effort:
                sent["reasoning_effort"] = self.settings.effort
            body = {"model": self.settings.model, "messages": messages, **sent}
            reply = await self._endpoint.post(
                jsontext.dumps(body | ({"response_format": form} if form else {}))
            )
            if reply.status < 300:
                if cap == OUTPUT_TOKENS:
                    self._dialect = form, cap_name
                return reply, sent | ({"response_format": form["type"]} if form else {})
            if reply.is_too_long and cap_name and _BLAMES_CAP.search(reply.text):
                # vLLM sets the whole cap aside, which a small context cannot spare.
                untried = [each for each in untried if each[1] is None]
                continue
            if reply.is_too_long:
                raise _TooLong(f"the run does not fit the judge's context: it {reply}", reply.text)
            first_refusal = first_refusal or reply
            if reply.status not in (400, 422):
                break
            if self.settings.effort and re.search("reasoning.effort|think", reply.text):
                problem = f'the judge refuses the effort "{self.settings.effort}": it {reply}'
                raise _NoVerdict(problem, reply.text)
            if re.search("response_format|json_schema|json_object", reply.text):
                untried = [each for each in untried if each[0] != form]
            elif cap_name and cap_name in reply.text:
                untried = [each for each in untried if each[1] != cap_name]
        raise _NoVerdict(f"the judge {first_refusal}", reply.text)


TOKEN_COUNTS = ("prompt_tokens", "completion_tokens", "cached_tokens")
_MAX_REPORTED = 4_000_000
"""Characters of material that go to the server with a verdict."""
_CUT_OFF = "it was cut off"


def total(parts: list[Any]) -> Any:
    """Unknown if any part is."""
    return None if None in parts else sum(parts)


def _dig(value: Any, *keys: str | int) -> Any:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def _read_completion(reply: Reply, messages: list[Json], calls: list[Json]) -> tuple[str, str]:
    """Add the call's usage to `calls`; return the content and what, if anything, rules it out."""
    try:
        body = jsontext.loads(reply.text)
    except ValueError:
        return "", "it is not a chat completion; check that the base URL ends as the API's does"
    counts = {
        "prompt_tokens": _dig(body, "usage", "prompt_tokens"),
        "completion_tokens": _dig(body, "usage", "completion_tokens"),
        "cached_tokens": _dig(body, "usage", "prompt_tokens_details", "cached_tokens") or 0,
    }
    calls.append({name: n for name, n in counts.items() if type(n) is int and 0 <= n < 2**31})
    # Ollama drops what does not fit its context, and answers as usual. A word is at least a token.
    read = calls[-1].get("prompt_tokens", 0)
    if MIN_MATERIAL <= read < 0.8 * len(_WORD.findall(messages[1]["content"])):
        raise _TooLong(f"the judge read only {read:,} tokens of the prompt", reply.text)
    content = _dig(body, "choices", 0, "message", "content")
    if isinstance(content, list):
        content = "".join(jsontext.as_text(_dig(part, "text")) for part in content)
    content = jsontext.as_text(content)
    finish = _dig(body, "choices", 0, "finish_reason")
    if refusal := _dig(body, "choices", 0, "message", "refusal"):
        return jsontext.as_text(refusal), "it is a refusal"
    if finish == "content_filter":
        return content, "the provider's content filter stopped it"
    if finish == "length":
        return content, _CUT_OFF
    return content, "" if content else "it has no content"
