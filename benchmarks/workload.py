"""Seeded agent sessions, as the exports that a busy deployment would send."""

import itertools
import json
import random
import string

from tests.support.spans import NEW_YEAR, SECOND, Trace, assistant, export_of, result, user

CONVENTIONS = ("openinference", "gen_ai")
_AT_ONCE = 40
"""Sessions that run at the same time, so that each one's spans are spread over exports."""


class Workload:
    def __init__(self, sessions, convention="openinference", seed=1, rounds=(2, 7), words=130):
        """A tool returns up to so many `words`."""
        self._random = random.Random(seed)
        letters = [self._random.choices(string.ascii_lowercase, k=2 + n % 7) for n in range(5000)]
        self._words = list(map("".join, letters))
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, 5001)))
        self._system = {"role": "system", "content": self._text(170)}
        self._convention, self._rounds, self._most_words = convention, rounds, words
        self.session_ids = [f"session-{seed}-{number}" for number in range(sessions)]
        self.spans = []
        for number, name in enumerate(self.session_ids):
            start = NEW_YEAR + number // _AT_ONCE * 60 * SECOND + number % _AT_ONCE * SECOND // 9
            self.spans += self._session(name, Trace(start))
        # An exporter sends spans as they end, so a root comes after its children.
        self.spans.sort(key=lambda span: (span.end_time_unix_nano, not span.parent_span_id))

    def exports(self, size):
        batches = (self.spans[start : start + size] for start in range(0, len(self.spans), size))
        return [export_of(batch, {"service.name": "benchmark"}) for batch in batches]

    def _text(self, words):
        return " ".join(self._random.choices(self._words, cum_weights=self._weights, k=words))

    def _session(self, name, trace):
        question, answer = self._text(self._random.randint(10, 40)), self._text(70)
        root = trace.agent(name, question, answer, more={"user.id": f"user-{len(question)}"})
        history = [self._system, user(question)]
        for _ in range(self._random.randrange(*self._rounds)):
            call = (f"call_{self._random.getrandbits(80):x}", "search", {"query": self._text(6)})
            returned = self._text(
                self._random.randint(self._most_words * 4 // 13, self._most_words)
            )
            self._model(trace, root, history, None, call)
            trace.tool(*call[1:], returned, root, {"tool.id": call[0]})
            history += [assistant(None, call), result(call[0], returned)]
        self._model(trace, root, history, answer)
        return trace.spans

    def _model(self, trace, root, history, text, *calls):
        response_id = f"chatcmpl-{self._random.getrandbits(96):x}"
        tokens = (len(request := json.dumps({"messages": history})) // 4, 40)
        reply = assistant(text, *calls)
        if self._convention == "openinference":
            response = json.dumps({"id": response_id, "choices": [{"message": reply}]})
            more = {"input.value": request, "output.value": response, "llm.system": "openai"}
            trace.model(history, reply, root, tokens, more)
            return
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "gpt-4o-mini",
            "gen_ai.response.id": response_id,
            "gen_ai.usage.input_tokens": tokens[0],
            "gen_ai.usage.output_tokens": tokens[1],
            "gen_ai.input.messages": json.dumps(list(map(_in_parts, history))),
            "gen_ai.output.messages": json.dumps([_in_parts(reply)]),
        }
        trace.span("chat gpt-4o-mini", attributes, root)


def _in_parts(message):
    """One of the builders' messages in GenAI's form."""
    call = {key.rpartition(".")[2]: v for key, v in message.items() if key.startswith("tool_calls")}
    if call:
        part = {"type": "tool_call", **call}
    elif "tool_call_id" in message:
        part = {"type": "tool_call_response", "id": message["tool_call_id"]}
        part["response"] = message["content"]
    else:
        part = {"type": "text", "content": message["content"]}
    return {"role": message["role"], "parts": [part]}
