"""Online scoring's worker: claims batches of settled app runs, scores them and hands them back."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Any

from google.protobuf.message import Message

from evalkit.domain import jsontext
from evalkit.domain.errors import EvalkitError, Unavailable
from evalkit.domain.jsontext import Json
from evalkit.domain.scores import Missing, Skipped
from evalkit.evaluators import judged
from evalkit.evaluators.app_runs import PROVIDES, subject_of
from evalkit.evaluators.scoring import Scorer
from evalkit.gateway.scoring import server_scorer
from evalkit.rpc.channel import Services
from evalkit.rpc.v1 import online_pb2 as pb
from evalkit.rpc.v1 import sessions_pb2
from evalkit.rpc.v1.options_pb2 import Empty

log = logging.getLogger(__name__)

_BATCHES = pb.DESCRIPTOR.services_by_name["RuleBatchService"].methods_by_name
_READ = sessions_pb2.DESCRIPTOR.services_by_name["SessionService"].methods_by_name["ReadSessions"]

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 3.0
"""Seconds between looks for work. The pause doubles while there is none."""
_RENEW_SECONDS = 5.0
_RULES_AT_ONCE = 8


class OnlineScorer:
    """It works from entering an `async with` block to leaving it."""

    def __init__(self, server: Services) -> None:
        self._server = server
        self._working: set[asyncio.Task[None]] = set()
        self._batch_ended = asyncio.Event()

    async def __aenter__(self) -> None:
        self._claiming = asyncio.create_task(self._claim_forever())

    async def __aexit__(self, *_: object) -> None:
        tasks = [self._claiming, *self._working]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _claim_forever(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._batch_ended.wait(), pause)
            pause = _FIRST_PAUSE if self._batch_ended.is_set() else min(pause * 2, _LONGEST_PAUSE)
            self._batch_ended.clear()
            # The service logs its own faults, and the next round tries again.
            with suppress(EvalkitError):
                while len(self._working) < _RULES_AT_ONCE:
                    claimed = await self._call("ClaimBatch", Empty())
                    if not claimed.HasField("batch"):
                        break
                    task = asyncio.create_task(self._work(claimed.batch))
                    self._working.add(task)
                    task.add_done_callback(self._working.discard)

    async def _work(self, batch: pb.RuleBatch) -> None:
        """Whatever happens the lease is handed back, so that a restart need not wait it out."""
        report = pb.FinishBatchRequest(lease=batch.lease)
        began = time.process_time()
        scoring = asyncio.create_task(self._score_batch(batch))
        try:
            while not (await asyncio.wait([scoring], timeout=_RENEW_SECONDS))[0]:
                with suppress(Unavailable):
                    await self._call("RenewBatch", batch.lease)
            report.runs.extend(scoring.result())
            report.cursor = batch.cursor
        except EvalkitError as error:
            report.problem = str(error)
        except Exception:
            log.exception("the rule %s of %s failed", batch.lease.rule, batch.agent)
            report.problem = "the server failed; its log has the cause"
        finally:
            scoring.cancel()
            await asyncio.wait([scoring])
            with suppress(EvalkitError):
                await self._call("FinishBatch", report)
        # Resting as long as the process worked leaves at least half of its time to the API.
        await asyncio.sleep(min(time.process_time() - began, _FIRST_PAUSE))
        self._batch_ended.set()

    async def _score_batch(self, batch: pb.RuleBatch) -> list[pb.ScoredRun]:
        if not batch.runs:
            return []
        config = jsontext.loads(batch.evaluators)
        async with await server_scorer(self._server, batch.agent, PROVIDES, [config]) as scorer:
            readings = await self._read(batch.agent, [run.run_id for run in batch.runs])
            pairs = zip(batch.runs, readings, strict=True)
            return await asyncio.gather(
                *(_score(scorer, config, batch.no_judge, *pair) for pair in pairs)
            )

    async def _read(self, agent: str, run_ids: list[str]) -> list[sessions_pb2.SessionReading]:
        groups = [{"session_ids": [run_id]} for run_id in run_ids]
        asked = sessions_pb2.ReadSessionsRequest(agent=agent, runs=groups)
        try:
            return list((await self._server.call(_READ, asked)).runs)
        except Unavailable:
            raise
        except EvalkitError as error:
            # One run that cannot be read must not hold up all that come after it.
            if len(run_ids) == 1:
                return [sessions_pb2.SessionReading(missing_evidence=str(error))]
            return [(await self._read(agent, [run_id]))[0] for run_id in run_ids]

    async def _call(self, name: str, request: Message) -> Any:
        return await self._server.call(_BATCHES[name], request)


async def _score(
    scorer: Scorer,
    config: Json,
    no_judge: str,
    run: pb.SettledRun,
    reading: sessions_pb2.SessionReading,
) -> pb.ScoredRun:
    asking = [name for name in judged.NAMES if config.get(name, False) is not False]
    unasked = asking if run.failed or no_judge else []
    trajectory = jsontext.loads(reading.trajectory) if reading.trajectory else None
    scores = await scorer.score(
        config | dict.fromkeys(unasked, False),
        *subject_of(run.run_id, trajectory, run.duration_seconds),
        run_id=run.run_id,
        missing_evidence=reading.missing_evidence,
    )
    reason = Skipped("the run failed, so the judge was not asked") if run.failed else None
    scores |= dict.fromkeys(unasked, reason or Missing(no_judge))
    return pb.ScoredRun(
        run_id=run.run_id,
        failed=run.failed,
        scores=jsontext.dumps(scores),
        spans=reading.spans,
    )
