"""Scores on the server, with the stored keys, and away from the event loop that serves requests."""

import asyncio
import threading
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, TypeVar

from evalkit.domain.jsontext import Json
from evalkit.domain.scores import Scores
from evalkit.evaluators.config import custom_names
from evalkit.evaluators.custom import RemoteEvaluator
from evalkit.evaluators.judge import Judge, JudgeSettings
from evalkit.evaluators.patterns import limit_every_schema_pattern
from evalkit.evaluators.questions import Verdict
from evalkit.evaluators.scoring import Scorer, needs_judge
from evalkit.rpc.channel import Services
from evalkit.rpc.v1 import judges_pb2, scoring_pb2

T = TypeVar("T")

_SCORING = scoring_pb2.DESCRIPTOR.services_by_name["ScoringService"].methods_by_name
_VERDICTS = judges_pb2.DESCRIPTOR.services_by_name["VerdictService"].methods_by_name


async def server_scorer(
    server: Services,
    agent: str,
    provides: Mapping[str, bool],
    configs: Sequence[Json],
    judge: Json | None = None,
) -> Scorer:
    """A scorer for these evaluator configs. Use it in an `async with` block, which ends its thread.

    `server` is from `Services.as_server`. `judge` is an experiment's, and by default the server's.
    It refuses a remote evaluator that does not exist, and a judge that is not a registered one.
    """
    limit_every_schema_pattern()
    names = sorted({name for config in configs for name in custom_names(config)})
    asked = scoring_pb2.GetScoringKeysRequest(agent=agent, evaluators=names)
    if any(needs_judge(config, provides) for config in configs):
        choice = judge | {"effort": judge["effort"] or ""} if judge else {}
        asked.judge.CopyFrom(scoring_pb2.JudgeChoice(**choice))
    keys = await server.call(_SCORING["GetScoringKeys"], asked)
    remote = [RemoteEvaluator(e.name, e.endpoint, e.api_key or None) for e in keys.evaluators]
    judging = None
    if keys.HasField("judge"):
        settings = JudgeSettings(keys.judge.model, keys.judge.base_url, keys.judge.effort or None)
        judging = Judge(settings, keys.judge_key or None, _Verdicts(server, agent))
    return _ScorerApart(provides, remote=remote, judge=judging)


class _ScorerApart(Scorer):
    """It works on an event loop of its own, so a slow evaluator holds up only its own scorer."""

    def __init__(self, provides: Mapping[str, bool], **options: Any) -> None:
        super().__init__(provides, **options)
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        threading.Thread(target=self._work, name="scoring", daemon=True).start()

    def _work(self) -> None:
        with self._runner:
            self._loop.run_forever()

    async def score(self, *subject: Any, **options: Any) -> Scores:
        return await _on(self._loop, super().score(*subject, **options))

    async def aclose(self) -> None:
        try:
            await _on(self._loop, super().aclose())
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)


class _Verdicts:
    """Called from the scorer's loop, while the gRPC channels belong to the one that made it."""

    def __init__(self, server: Services, agent: str) -> None:
        self._server, self._agent = server, agent
        self._home = asyncio.get_running_loop()

    async def find(self, key: str) -> Verdict | None:
        asked = judges_pb2.FindVerdictRequest(agent=self._agent, key=key)
        reply = await _on(self._home, self._server.call(_VERDICTS["FindVerdict"], asked))
        found = reply.verdict
        return Verdict(found.passed, found.reason) if reply.HasField("verdict") else None

    async def record(
        self,
        key: str,
        run_id: str,
        verdict: Verdict | None,
        model: str,
        calls: list[Json],
        material: list[str],
    ) -> float | None:
        given = judges_pb2.RecordVerdictRequest(
            agent=self._agent,
            key=key,
            run_id=run_id,
            verdict=verdict._asdict() if verdict else None,
            model=model,
            calls=calls,
            material=material,
        )
        reply = await _on(self._home, self._server.call(_VERDICTS["RecordVerdict"], given))
        return reply.cost_usd if reply.HasField("cost_usd") else None


async def _on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))
