"""Calls the services as the server's background work does, on a running server's database."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from evalkit.evaluators.scoring import Case, Run
from evalkit.gateway.scoring import server_scorer
from evalkit.rpc.channel import Services
from evalkit.rpc.host import Host
from evalkit.server.services import build_services
from evalkit.server.settings import Settings
from evalkit.services.callers import authenticate
from tests.support.stored import database_of


@asynccontextmanager
async def services_beside(server):
    settings = Settings.load(server.data_dir, "127.0.0.1", 0, 0)
    with database_of(server) as database:
        built = build_services(replace(settings, database_url=server.database_url), database)
        host = Host(built, partial(authenticate, database), "secret")
        services = Services({each.full_name: host.address for each in built}, "secret")
        try:
            yield services
        finally:
            await services.close()
            host.stop(0)


def score_on_server(server, agent, config, answer, judge=None):
    async def work():
        async with (
            services_beside(server) as services,
            await server_scorer(services.as_server(), agent, {}, [config], judge) as scorer,
        ):
            return await scorer.score(config, Case("late", "When?"), Run(answer))

    return asyncio.run(work())
