"""Drives server runs. Every gateway has one, and each experiment is leased to one at a time."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress

from starlette.requests import Request
from starlette.responses import Response

from evalkit.domain.errors import EvalkitError, Unavailable
from evalkit.domain.jsontext import Json
from evalkit.domain.runs import Slot
from evalkit.gateway.scoring import server_scorer
from evalkit.gateway.server_store import ServerStore, call
from evalkit.harness.agent import HarnessAgent
from evalkit.harness.client import Harness
from evalkit.rpc.channel import Services
from evalkit.runs.launch import Plan, Work
from evalkit.runs.loop import CANCELLED, Limits, RunLoop

log = logging.getLogger(__name__)

MAX_EXPERIMENTS = 32
"""That one gateway drives at once. The rest wait their turn."""
_LOOK_SECONDS = 3.0
"""Between looks for experiments that another gateway has left."""

Serve = Callable[[Request], Awaitable[Response]]


@asynccontextmanager
async def driving(services: Services) -> AsyncIterator["Driver"]:
    """Leaving the block hands the experiments back, with their harnesses' runs still going."""
    driver = Driver(services.as_server())
    looking = asyncio.create_task(driver.look())
    try:
        yield driver
    finally:
        tasks = [looking, *driver.working.values()]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


def then_wake(serve: Serve) -> Serve:
    """For a route that queues a server run, so that it starts at once."""

    async def serve_and_wake(request: Request) -> Response:
        response = await serve(request)
        request.state.driver.due.set()
        return response

    return serve_and_wake


class Driver:
    def __init__(self, server: Services) -> None:
        self._server = server
        self.due = asyncio.Event()
        self.working: dict[str, asyncio.Task[None]] = {}

    async def look(self) -> None:
        while True:
            self.due.clear()
            with suppress(EvalkitError):  # The services have logged it.
                while len(self.working) < MAX_EXPERIMENTS and await self._take():
                    pass
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_SECONDS):
                    await self.due.wait()

    async def _take(self) -> bool:
        taken = await call(self._server, "TakeServerRun", busy_with=list(self.working))
        if experiment := taken["experiment"]:
            work = self._drive(experiment, taken["task"])
            self.working[experiment["experiment_id"]] = asyncio.create_task(work)
        return bool(experiment)

    async def _drive(self, experiment: Json, task: str) -> None:
        id = experiment["experiment_id"]
        with closing(ServerStore(self._server, experiment)) as store:
            try:
                if task == "stop":
                    await self._stop(store, experiment)
                else:
                    await self._attempt(store, experiment, task)
            except Unavailable as error:
                log.warning("experiment %s broke off: %s", id, error)
            except Exception as error:
                if not isinstance(error, EvalkitError):
                    log.exception("experiment %s failed", id)
                    error = EvalkitError("the server failed; its log has the cause")
                with suppress(EvalkitError):
                    await store.finish(str(error))
            finally:
                del self.working[id]
                self.due.set()

    async def _stop(self, store: ServerStore, experiment: Json) -> None:
        results = (await store.read("ListResults"))["runs"]
        starts = Work([]).after((await store.read("ListStarts"))["starts"], results).starts
        address = await call(self._server, "GetHarnessKey", agent=experiment["agent"])
        async with Harness(address["url"], address["api_key"]) as harness:
            await HarnessAgent(harness, store, experiment, starts).leave(CANCELLED)
        await store.finish(CANCELLED)

    async def _attempt(self, store: ServerStore, experiment: Json, task: str) -> None:
        setup, ref = experiment["setup"], experiment["agent"]
        cases = (await asyncio.to_thread(Plan.read, await store.read("GetPlan"))).cases
        results = (await store.read("ListResults"))["runs"]
        slots = [Slot(each["case_id"], each["repetition"]) for each in results]
        configs = [case.evaluators for case in cases]
        scorer = await server_scorer(self._server, ref, setup["provides"], configs, setup["judge"])
        async with scorer:
            limits = Limits(setup["concurrency"], setup["timeout"], setup["max_cost"])
            loop = RunLoop(store, scorer, cases, limits)
            if task == "rescore":
                await loop.rescore(slots, refetch=False, fetch=None)
                return
            address = await call(self._server, "GetHarnessKey", agent=ref)
            async with Harness(address["url"], address["api_key"]) as harness:
                if task == "refetch":
                    fetch = HarnessAgent(harness, store, experiment).refetch
                    await loop.rescore(slots, refetch=True, fetch=fetch)
                    return
                work = await asyncio.to_thread(Work.of, cases, setup["repetitions"], results)
                work = work.after((await store.read("ListStarts"))["starts"], results)
                agent = HarnessAgent(harness, store, experiment, work.starts)
                await loop.run(agent, work.missing, work.unsettled, work.spent)
