"""`evalkit run` against a harness in another process, as a server run and as a local run."""

import asyncio
import json
import multiprocessing
import socket
import time
import uuid
from functools import partial

import uvicorn

from benchmarks.common import Bench
from benchmarks.experiments import write_cases
from tests.support.harness import ATIF

ends = {}


async def harness(scope, receive, send):
    """A run ends when the seconds in its input have passed, and has a trajectory."""
    match scope["path"].split("/")[1:]:
        case ["capabilities"]:
            reply = {"provides": {"trajectory": True}}
        case ["runs"]:
            reply = {"run_id": uuid.uuid4().hex, "status": "queued"}
            seconds = json.loads((await receive())["body"])["input"]["seconds"]
            ends[reply["run_id"]] = time.monotonic() + seconds
        case ["runs", id]:
            status = "completed" if time.monotonic() >= ends[id] else "running"
            reply = {"run_id": id, "status": status, "answer": "Done."}
        case _:
            reply = ATIF
    body = json.dumps(reply).encode()
    headers = [(b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def serve(listener):
    config = uvicorn.Config(harness, lifespan="off", log_level="warning")
    asyncio.run(uvicorn.Server(config).serve([listener]))


def run(bench, dataset, agent, *options):
    card = json.loads(bench.command("run", dataset, "--agent", agent, "--json", *options)())
    assert card["outcomes"]["passed"] == card["planned_runs"], card


def measure(bench, url):
    checks, instant = {"contains": "Done", "budget": {"steps": 5}}, bench.scaled(1000)
    for name, count, seconds in (("slow", 200, 2), ("instant", instant, 0), ("one", 1, 0)):
        write_cases(name, count, {"seconds": seconds}, checks)
    bench.api.post("/api/workspaces", {"name": "dev"})
    for kind, workspace in (("server", "dev"), ("local", "admin")):
        agent = {"name": "bot", "workspace": workspace, "harness_url": url}
        ref = bench.api.post("/api/agents", agent)["ref"]
        bench.time(f"{kind} run: one instant run", partial(run, bench, "one", ref))
        work = partial(run, bench, "instant", ref)
        bench.time(f"{kind} run: {instant:,} instant runs", work, instant)
        work = partial(run, bench, "slow", ref, "--concurrency", 100)
        bench.time(f"{kind} run: 200 runs of 2 s at concurrency 100", work)


def main():
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    process = multiprocessing.Process(target=serve, args=(listener,), daemon=True)
    process.start()
    try:
        with Bench(__doc__) as bench:
            measure(bench, f"http://127.0.0.1:{listener.getsockname()[1]}")
    finally:
        process.kill()


if __name__ == "__main__":
    main()
