"""A month of one agent's runs, in a store that can be kept, and filled a part at a time."""

import itertools
import random
import string
import time
from copy import deepcopy

from sqlalchemy import func, select

from benchmarks.exporting import over_grpc, send_all
from evalkit.domain.scores import verdict
from evalkit.domain.times import DAY, SECOND
from evalkit.services.online_scores import OnlineScore, save_online_scores
from evalkit.services.run_index import lock_for
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.runs import online_scores, segments
from evalkit.storage.tables.sessions import sessions
from tests.support.server import eventually
from tests.support.spans import Trace, Traced, assistant, export_of, result, user
from tests.support.stored import database_of

AGENT, DAYS = "month", 30
TOOLS = [f"tool_{number}" for number in range(20)]
MODELS = ("gpt-4o-mini", "gpt-4o", "claude-haiku-4-5")
_AN_EXPORT, _EXPORTS_AT_ONCE = 128, 16


class Traffic:
    """Runs of four spans, with 95 words each from 50,000 that are as uneven as a language's.

    There is an end user for every 50 runs. One run in ten has an online score, and one in 500
    has feedback.
    """

    def __init__(self, bench, runs):
        self.runs, self._bench, self._seed = runs, bench, bench.options.seed
        letters = (bench.random.choices(string.ascii_lowercase, k=3 + n % 7) for n in range(50_000))
        self.words = list(map("".join, letters))
        weights = list(itertools.accumulate(1 / rank for rank in range(1, 50_001)))
        self._prose = bench.random.choices(self.words, cum_weights=weights, k=500_000)
        self._spans, self._blanks = _template()
        if not bench.api.get("/api/agents")["agents"]:
            bench.api.post("/api/agents", {"name": AGENT})
        self.traced = Traced(bench.api, AGENT)
        self._database = bench.enter_context(database_of(bench.server))
        self._agent_id = self._scalar(select(agents.c.id).where(agents.c.name == AGENT))
        first = select(func.min(sessions.c.started_at)).where(sessions.c.agent_id == self._agent_id)
        self.began = self._scalar(first) or time.time_ns() - DAYS * DAY

    def fill(self):
        """Go on from where an earlier call was stopped. Return whether there was anything to do."""
        if self._scalar(select(online_scores.c.rule).limit(1)):
            return False
        held, step = self._scalar(select(func.count()).select_from(sessions)), _AN_EXPORT
        starts = iter(range(max(held // step - _EXPORTS_AT_ONCE, 0) * step, self.runs, step))
        with over_grpc(self._bench.server.grpc_url, self.traced.headers) as send:
            while some := list(itertools.islice(starts, _EXPORTS_AT_ONCE)):
                send_all(send, list(map(self._export, some)))
        for number in range(0, self.runs, 500):
            self.traced.feedback(f"run-{number}", rating=number // 500 % 2).raise_for_status()
        scored = [
            OnlineScore(f"run-{number}", "quality", 4, {"rubric": verdict(number % 70 > 0, "Why.")})
            for number in range(0, self.runs, 10)
        ]
        with self._database.write(lock_for(self._agent_id)) as connection:
            save_online_scores(self._database, connection, self._agent_id, scored)
        return True

    def await_index(self):
        """All but the newest runs, and the few that lie between two segments."""
        covered = select(func.coalesce(func.sum(segments.c.runs), 0))
        wanted = self.runs * 0.999 - 400
        eventually(lambda: self._scalar(covered) > wanted or time.sleep(0.2), 3600)

    def _scalar(self, query):
        with self._database.read() as connection:
            return connection.scalar(query)

    def _export(self, first):
        """The same whenever it is made, so that sending it again adds nothing."""
        pick = random.Random(f"{self._seed} {first}")
        numbers = range(first, min(first + _AN_EXPORT, self.runs))
        return export_of([span for number in numbers for span in self._run(number, pick)])

    def _run(self, number, pick):
        def text(count):
            start = pick.randrange(len(self._prose) - count)
            return " ".join(self._prose[start : start + count])

        given = {"number": number, "question": text(24), "answer": text(70)}
        given |= {"tool": pick.choice(TOOLS), "model": pick.choice(MODELS)}
        given |= {"user": pick.randrange(self.runs // 50 + 1)}
        for value, blank in self._blanks:
            if isinstance(blank, str):
                value.string_value = blank % given
            else:
                value.int_value = pick.randrange(blank // 20, blank)
        trace_id, start = pick.randbytes(16), self.began + number * (DAYS * DAY // self.runs)
        step = int(pick.lognormvariate(0, 0.7) * SECOND)
        for place, span in enumerate(self._spans):
            span.trace_id, span.start_time_unix_nano = trace_id, start + place * step
            span.end_time_unix_nano = start + (place + 1 if place else 4) * step
        self._spans[0].status.code = 2 if pick.random() < 0.002 else 0
        return list(map(deepcopy, self._spans))


def _template():
    """One run's spans, and their values to fill in. Building each run anew would take minutes."""
    trace, question, answer = Trace(), "Order %(number)s: %(question)s?", "%(answer)s"
    root = trace.agent("run-%(number)s", question, answer, more={"user.id": "user-%(user)s"})
    call = ("call-%(number)s", "%(tool)s", {"id": "%(number)s"})
    model, history = {"llm.model_name": "%(model)s"}, [user(question)]
    trace.model(history, assistant(None, call), root, (4000, 400), model)
    trace.tool(*call[1:], "done", root).name = "tool"
    history += [assistant(None, call), result(call[0], "done")]
    trace.model(history, assistant(answer), root, (4000, 400), model)
    values = [each.value for span in trace.spans for each in span.attributes]
    blanks = [(value, value.int_value or value.string_value) for value in values]
    return trace.spans, [(value, b) for value, b in blanks if value.int_value or "%" in b]
