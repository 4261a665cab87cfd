"""Works out what is new in a model call's prompt, which mostly repeats the conversation so far."""

import re
from collections import Counter, deque
from collections.abc import Iterator

from evalkit.collector.mapping.messages import ASSISTANT, SYSTEM, USER, Message, Result
from evalkit.collector.mapping.payloads import arguments_of
from evalkit.collector.trajectory.steps import Step, ToolCall

_LOOK_BACK = 8
_MIN_QUOTE = 20
"""A shorter reply may be in a message by chance."""
_QUOTED_NAME = re.compile(r"""(?<=[`'"])[\w.-]+(?=[`'"])""")


def _plain(text: str) -> str:
    return text.strip()


def _reply_keys(text: str, call_ids: list[str]) -> list[object]:
    """What a reply may be recognised by when it comes back as history."""
    return [*(("call", i) for i in call_ids if i), *([_plain(text)] if _plain(text) else [])]


class History:
    """One agent's conversation. It appends the user's and the system's steps to `steps`."""

    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps
        self._system: set[str] = set()
        self._said: set[str] = set()
        self._replies: dict[object, int] = {}
        """The place in `steps` of the latest reply with each key."""
        self._calls: dict[str, ToolCall] = {}
        self._last_reply: Step | None = None
        self._recent: deque[str] = deque(maxlen=_LOOK_BACK)
        self._this_turn: dict[str, list[int]] = {}
        """The places of the user's messages in the present turn."""
        self._replied_this_turn = False
        self._user_spoke_last = False
        self._tool_names: set[str] = set()
        self._prefills: set[str] = set()

    def begin_turn(self) -> None:
        self._this_turn = {}
        self._replied_this_turn = False

    def add_reply(self, step: Step) -> None:
        for key in _reply_keys(step.message, [call.id for call in step.calls]):
            self._replies[key] = len(self._steps)
        self._calls |= {call.id: call for call in step.calls if call.id}
        self._recent.append(_plain(step.message))
        self._tool_names.update(call.name for call in step.calls)
        self._last_reply, self._user_spoke_last = step, False
        self._replied_this_turn |= not step.fields.get("is_copied_context")
        self._steps.append(step)

    def ends_in_prefill(self, prompt: list[Message]) -> bool:
        """Whether the last message only begins the reply that the model is to finish."""
        if [message.role for message in prompt[-2:]] != [USER, ASSISTANT] or prompt[-1].calls:
            return False
        if _plain(prompt[-2].text) not in self._said and self._place_of(prompt[-1]) is None:
            self._prefills.add(prompt[-1].text)
        return prompt[-1].text in self._prefills

    def add_prompt(self, prompt: list[Message], timestamp: str | None, whole: bool) -> None:
        """`whole` is false if the prompt's end may be missing."""
        replies = [i for i, message in enumerate(prompt) if message.role == ASSISTANT]
        anchor, anchor_step = next(self._known_replies(prompt, replies), (-1, -1))
        last_reply = replies[-1] if replies else -1
        asked = [i for i, m in enumerate(prompt) if m.role == USER and m.text and i > last_reply]
        # With no reply in it, a prompt may be the user's earlier messages and then the new one.
        fresh = set(asked if replies else asked[-1:]) if whole else set()
        repeats: Counter[str] = Counter()
        under_way = last_reply if self._last_reply is None else -1
        for index, message in enumerate(prompt):
            text = _plain(message.text)
            if message.role == SYSTEM:
                self._add_system(message.text, timestamp)
            elif index <= under_way:
                self._copy(message)
            elif message.role == ASSISTANT:
                self._add_earlier_reply(message, rewritten=index < anchor)
            elif text and index in fresh:
                repeats[text] += 1
                since = [place for place in self._this_turn.get(text, ()) if place > anchor_step]
                if repeats[text] > len(since):
                    self._add_user(message.text, timestamp)
            elif text and text not in self._said:
                self._add_earlier_user(message, timestamp, index < anchor, index < last_reply)
        self._take_results(prompt, last_reply)

    def _known_replies(
        self, prompt: list[Message], replies: list[int]
    ) -> Iterator[tuple[int, int]]:
        """From the last: each reply's place in the prompt and its place among the steps."""
        for index in reversed(replies):
            if (place := self._place_of(prompt[index])) is not None:
                yield index, place

    def _place_of(self, reply: Message) -> int | None:
        keys = _reply_keys(reply.text, [call.id for call in reply.calls])
        return next((self._replies[key] for key in keys if key in self._replies), None)

    def _add_system(self, text: str, timestamp: str | None, compaction: bool = False) -> None:
        if _plain(text) and _plain(text) not in self._system:
            self._system.add(_plain(text))
            extra = {"context_management": {"type": "compaction"}} if compaction else {}
            self._steps.append(Step("system", text, timestamp, extra=extra))

    def _add_user(self, text: str, timestamp: str | None) -> None:
        plain = _plain(text)
        self._said.add(plain)
        self._this_turn.setdefault(plain, []).append(len(self._steps))
        if self._comes_from_the_framework(plain):
            self._add_system(text, timestamp)
        else:
            self._recent.append(plain)
            self._user_spoke_last = True
            self._steps.append(Step("user", text, timestamp))

    def _comes_from_the_framework(self, text: str) -> bool:
        """Within a turn, frameworks hand results and earlier replies on as the user's messages."""
        last = self._last_reply
        if last is None or not self._replied_this_turn:
            return False
        if last.calls and not self._tool_names.isdisjoint(_QUOTED_NAME.findall(text)):
            return True
        quoted = _plain(last.message)
        if len(quoted) >= _MIN_QUOTE and quoted in text:
            return True
        return any(call.result and _plain(call.result) in text for call in last.calls)

    def _add_earlier_user(
        self, message: Message, timestamp: str | None, rewritten: bool, answered: bool
    ) -> None:
        text = message.text
        self._said.add(_plain(text))
        if self._rewords_recent(_plain(text)):
            return
        if rewritten:
            self._add_system(text, timestamp, compaction=True)
        elif answered:
            self._copy(message)
        else:
            self._add_user(text, timestamp)

    def _add_earlier_reply(self, message: Message, rewritten: bool) -> None:
        keys = _reply_keys(message.text, [call.id for call in message.calls])
        if not keys or self._place_of(message) is not None:
            return
        last = self._last_reply
        if last and not rewritten and last.extra.pop("reply_unknown", False):
            self._recover(last, message)
        elif rewritten:
            if not self._rewords_recent(_plain(message.text)):
                self._add_system(message.text, None, compaction=True)
        elif not (last and self._restates(last, message)):
            self._copy(message)
            return
        self._replies |= dict.fromkeys(keys, len(self._steps) - 1)

    def _copy(self, message: Message) -> None:
        """Add a part of the conversation that no span records."""
        if message.role == ASSISTANT and (message.text or message.calls):
            calls = [ToolCall(c.id, c.name, arguments_of(c.arguments)) for c in message.calls]
            copied = {"llm_call_count": 0, "is_copied_context": True}
            self.add_reply(Step("agent", message.text, calls=calls, fields=copied))
        elif message.role == USER and _plain(message.text):
            self._said.add(_plain(message.text))
            self._user_spoke_last = True
            self._steps.append(Step("user", message.text, fields={"is_copied_context": True}))

    def _restates(self, step: Step, message: Message) -> bool:
        """Frameworks trim a reply, or give its calls new ids, before they send it back."""
        if step.fields.get("is_copied_context"):
            return False
        if message.calls and step.calls:
            if [call.name for call in message.calls] != [call.name for call in step.calls]:
                return False
            self._calls |= {
                sent.id: own for sent, own in zip(message.calls, step.calls, strict=True)
            }
            return True
        return self._rewords_recent(_plain(message.text)) or not self._user_spoke_last

    def _recover(self, step: Step, message: Message) -> None:
        """A reply that its own span left out is in the next prompt."""
        step.message = message.text
        unclaimed = list(step.calls)
        for sent in message.calls:
            same = [call for call in unclaimed if call.name == sent.name]
            if call := next((c for c in same if c.id == sent.id), same[0] if same else None):
                unclaimed.remove(call)
            else:
                step.calls.append(call := ToolCall(sent.id, sent.name, None))
            call.id, call.arguments = sent.id or call.id, arguments_of(sent.arguments)
            self._calls[call.id] = call

    def _rewords_recent(self, text: str) -> bool:
        return any(text in recent or recent in text for recent in self._recent if recent and text)

    def _take_results(self, prompt: list[Message], last_reply: int) -> None:
        latest = [r for message in prompt[last_reply + 1 :] for r in message.results]
        waiting = list(self._last_reply.calls) if self._last_reply else []
        times = Counter(call.id for call in waiting)
        by_order = [r for r in latest if r.call_id not in self._calls or times[r.call_id] > 1]
        by_id = {r.call_id for r in latest if r.call_id in self._calls and times[r.call_id] == 1}
        waiting = [call for call in waiting if call.id not in by_id]
        for result in by_order:
            if call := next((call for call in waiting if result.name in ("", call.name)), None):
                waiting.remove(call)
                fill(call, result)
        # From the end, because where ids repeat the latest result is the latest call's.
        for message in reversed(prompt):
            for result in message.results:
                if call := self._calls.get(result.call_id):
                    fill(call, result)


def fill(call: ToolCall, result: Result) -> None:
    """What the tool's own span says comes first."""
    if call.result is None:
        call.result = result.content
    if result.failed and not call.error and result.content == call.result:
        call.error = result.content or "the tool failed"
