"""`evalkit run` against a harness: python -m benchmarks.harness [--postgresql]"""

import asyncio
import json
import multiprocessing
import socket
import subprocess
import time
import uuid
from pathlib import Path

import uvicorn

from benchmarks.experiments import logged_in, median_seconds
from tests.support.harness import ATIF
from tests.support.server import EVALKIT

SLOW_RUNS, INSTANT_RUNS = 200, 1000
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


def write_cases(name, count, seconds):
    Path("cases", name).mkdir(parents=True)
    checks = {"contains": "Done", "budget": {"steps": 5}}
    cases = [
        {"id": f"c{n}", "input": {"seconds": seconds}, "evaluators": checks} for n in range(count)
    ]
    Path("cases", name, "cases.yaml").write_text(json.dumps(cases))


def seconds_to_run(dataset, agent, *options):
    def run():
        command = [EVALKIT, "run", dataset, "--agent", agent, "--json", *options]
        card = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        assert card["outcomes"]["passed"] == card["planned_runs"], card

    return median_seconds(run)


def measure(api, url):
    Path("evalkit.yaml").write_text("cases: cases\n")
    write_cases("slow", SLOW_RUNS, 2)
    write_cases("instant", INSTANT_RUNS, 0)
    write_cases("one", 1, 0)
    api.post("/api/workspaces", {"name": "dev"})
    for kind, workspace in (("Server", "dev"), ("Local", "admin")):
        agent = api.post("/api/agents", {"name": "bot", "workspace": workspace, "harness_url": url})
        slow = seconds_to_run("slow", agent["ref"], "--concurrency", "100")
        print(f"{kind} run, {SLOW_RUNS} runs of 2 s at concurrency 100: {slow:.2f} s", flush=True)
        rate = INSTANT_RUNS / seconds_to_run("instant", agent["ref"])
        print(f"{kind} run, {INSTANT_RUNS:,} instant runs: {rate:,.0f} cases/s", flush=True)
        print(f"{kind} run, one instant run: {seconds_to_run('one', agent['ref']):.2f} s")


def main():
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    process = multiprocessing.Process(target=serve, args=(listener,), daemon=True)
    process.start()
    try:
        with logged_in(__doc__) as api:
            measure(api, f"http://127.0.0.1:{listener.getsockname()[1]}")
    finally:
        process.kill()


if __name__ == "__main__":
    main()
