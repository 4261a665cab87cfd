"""Exercises what a harness declares, so that a false claim shows before it costs an experiment."""

import asyncio
import hashlib
import io
import secrets
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from evalkit.datasets.inputs import input_faults
from evalkit.domain import times, trajectories
from evalkit.domain.cases import Case, CaseFixture
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.terminal import counted, one_line
from evalkit.harness.agent import until_ended
from evalkit.harness.client import Harness
from evalkit.harness.contract import ENDED, Capabilities, safe_path
from evalkit.harness.transport import Fault, retried

PASS, FAIL, FROM_TRACES = "pass", "fail", "from traces"
NOT_DECLARED, NOT_CHECKED = "not declared", "not checked"
SECONDS, MAX_SECONDS = 60.0, 600.0

NOTE = b"This file is part of a check of the harness. It needs no answer.\n"
FIXTURE = CaseFixture("check.txt", hashlib.sha256(NOTE).hexdigest(), "A short note.")

_QUESTION = "Reply with the word ready."
_STOP_SECONDS = 10.0
_FILES_READ = 5


class _Unchecked(Exception):
    pass


def row(check: str, result: str, detail: str = "") -> Json:
    return {"check": check, "result": result, "detail": detail}


def thinking_row(trajectory: Json | None) -> Json:
    if trajectory and any(s.get("reasoning_content") for s in trajectories.agent_steps(trajectory)):
        return row("thinking", PASS, "a step has reasoning_content")
    mend = "try an --input that makes the model reason, or declare provides.thinking false"
    return row("thinking", FAIL, f"no step has reasoning_content; {mend}")


async def check_harness(
    url: str, key: str | None, traced: bool, file_url: str, asked: Json
) -> Json:
    """`asked` and the reply are those of the call CheckHarness. `file_url` serves `NOTE`."""
    if not 0 < (seconds := asked.get("timeout") or SECONDS) <= MAX_SECONDS:
        raise Invalid(f"timeout must be above 0 and up to {MAX_SECONDS:g} seconds")
    async with Harness(url, key) as harness:
        try:
            declared = await harness.capabilities()
        except Fault as fault:
            return {"rows": [row("capabilities", FAIL, str(fault))], "run_ids": [], "provides": {}}
        check = _Check(harness, declared, asked, seconds)
        rows = await check.rows(traced, file_url)
    return {"rows": rows, "run_ids": check.run_ids, "provides": declared.provides}


def _sample(schema: Any, depth: int = 0) -> Any:
    """A value for the plainer schemas. It is validated before it is used."""
    if not isinstance(schema, dict) or depth > 5:
        return _QUESTION
    for given in (schema.get("examples"), schema.get("enum")):
        if isinstance(given, list) and given:
            return given[0]
    if "const" in schema or schema.get("default") is not None:
        return schema.get("const", schema.get("default"))
    if isinstance(fields := schema.get("properties"), dict):
        names = schema.get("required") or list(fields)[:1]
        return {name: _sample(fields.get(name), depth + 1) for name in names}
    kinds = {"integer": 1, "number": 1, "boolean": False, "object": {"question": _QUESTION}}
    if schema.get("type") == "array":
        return [_sample(schema.get("items"), depth + 1)]
    return kinds.get(str(schema.get("type")), _QUESTION)


class _Check:
    def __init__(self, harness: Harness, declared: Capabilities, asked: Json, seconds: float):
        self.run_ids: list[str] = []
        self._harness, self._declared, self._seconds = harness, declared, seconds
        self._input, self._model = asked.get("input"), asked.get("model")
        self._key, self._began = secrets.token_hex(10), time.time_ns()
        self._run: Json = {}
        self._trajectory: Json | None = None

    async def rows(self, traced: bool, file_url: str) -> list[Json]:
        rows = [await _row("capabilities", self._capabilities)]
        if rows[-1]["result"] == PASS:
            rows.append(await _row("run", self._plain_run))
        if rows[-1]["result"] == FAIL:
            return rows
        if traced:
            rows.append(row("trajectory", FROM_TRACES))
        else:
            rows.append(await self._if_declared("provides", "trajectory", self._read_trajectory))
        if not self._declared.provides["thinking"]:
            rows.append(row("thinking", NOT_DECLARED))
        else:
            rows.append(row("thinking", FROM_TRACES) if traced else thinking_row(self._trajectory))
        return rows + await asyncio.gather(
            self._if_declared("provides", "artifacts", self._artifacts),
            self._if_declared("provides", "workspace", self._workspace),
            self._if_declared("provides", "run_listing", self._listing),
            self._if_declared("accepts", "files", partial(self._with_file, None)),
            self._if_declared("accepts", "file_urls", partial(self._with_file, file_url)),
            self._if_declared("accepts", "model", self._with_model),
            self._if_declared("accepts", "idempotency_key", self._repeat),
            self._if_declared("accepts", "stop", self._stop),
        )

    async def _if_declared(self, group: str, name: str, work: Callable[[], Awaitable[str]]) -> Json:
        if not getattr(self._declared, group)[name]:
            return row(name, NOT_DECLARED)
        return await _row(name, work, f"; mend that, or declare {group}.{name} false")

    async def _capabilities(self) -> str:
        schema = self._declared.input_schema
        if schema is not None:
            list(input_faults(schema, []))  # Refuses a schema that is not one.
        if self._input is None:
            self._input = _sample(schema) if schema else {"question": _QUESTION}
        for _, _, misfit in input_faults(schema or {}, [Case("check", self._input)]):
            raise Invalid(f"{misfit}; give the check an --input that fits")
        return "with an input_schema" if schema else "with no input_schema"

    async def _start(self, key: str = "", upload: bool = False, **more: Any) -> str:
        metadata = {"experiment_id": None, "case_id": "harness-check", "repetition": 1}
        request: Json = {"input": self._input, "files": [], "metadata": metadata} | more
        files = [(FIXTURE.key, io.BytesIO(NOTE))] if upload else []
        key = key or secrets.token_hex(10)
        post = partial(self._harness.start, request, files, key, self._seconds)
        run_id = await retried(post, self._seconds, lambda fault: fault.answered == 429)
        if run_id not in self.run_ids:
            self.run_ids.append(run_id)
        elif key != self._key:
            raise Fault(f'POST /runs gave the run_id "{run_id}" twice')
        return run_id

    async def _completed(self, run_id: str) -> Json:
        status = await until_ended(partial(self._harness.status, run_id), self._seconds)
        if status is None:
            if self._declared.accepts["stop"]:
                with suppress(Fault):
                    await self._harness.stop(run_id)
            raise Fault(f"the run did not end within {self._seconds:g} s (see --timeout)")
        if status["status"] != "completed":
            error = one_line(status.get("error") or "no error is given", 300)
            raise Fault(f"the run ended as {status['status']}: {error}")
        return status

    async def _plain_run(self) -> str:
        self._run = await self._completed(await self._start(self._key))
        if self._run.get("answer") is None and self._run.get("output") is None:
            return "completed, with neither an answer nor an output"
        return f"completed: {one_line(self._run.get('answer') or 'an output', 60)}"

    async def _read_trajectory(self) -> str:
        self._trajectory = await self._harness.trajectory(self._run["run_id"])
        if not any(trajectories.agent_steps(self._trajectory)):
            raise Fault('the trajectory has no step whose source is "agent"')
        return f"valid ATIF with {counted(len(self._trajectory['steps']), 'step')}"

    async def _artifacts(self) -> str:
        if (artifacts := self._run.get("artifacts")) is None:
            raise Fault("GET /runs/{id} has no `artifacts`, where a run without any gives []")
        _check_paths(artifacts)
        return f"the run reported {counted(len(artifacts), 'artifact')}"

    async def _workspace(self) -> str:
        run_id = self._run["run_id"]
        _check_paths(files := await self._harness.files(run_id))
        sizes = {file["path"]: file.get("size") for file in files}
        reported = [each["path"] for each in self._run.get("artifacts") or []]
        wanted = list(dict.fromkeys([*reported, *sizes]))[:_FILES_READ]
        for path in wanted:
            with tempfile.TemporaryFile() as sink:
                await self._harness.download(run_id, path, sink, self._seconds)
                if sizes.get(path) not in (None, sink.tell()):
                    raise Fault(f"{path} is listed with {sizes[path]} bytes, and has {sink.tell()}")
        return f"listed {counted(len(files), 'file')}, and read {len(wanted)}"

    async def _listing(self) -> str:
        # The harness's clock need not agree with ours.
        async for page in self._harness.runs(self._began - 300 * times.SECOND, None):
            if any(run["run_id"] == self._run["run_id"] for run in page):
                return "the run is listed"
        raise Fault("GET /runs does not list the run as created in the last five minutes")

    async def _with_file(self, url: str | None) -> str:
        file = {"name": FIXTURE.key, "context": FIXTURE.context} | ({"url": url} if url else {})
        await self._completed(await self._start(upload=url is None, files=[file]))
        return f"a run completed with a file {'by URL' if url else 'as multipart'}"

    async def _with_model(self) -> str:
        if not (model := self._model or self._run.get("model")):
            raise _Unchecked("the run named no model to ask for; give one with --model")
        used = (await self._completed(await self._start(model=model))).get("model")
        # Providers answer with a dated name, and gateways drop or add a prefix.
        if used and model not in used and used not in model:
            raise Fault(f'a run that asked for "{model}" used "{one_line(used)}"')
        return f'a run completed with "{one_line(model)}"'

    async def _repeat(self) -> str:
        if await self._start(self._key) != self._run["run_id"]:
            raise Fault("a second POST /runs with the same Idempotency-Key started another run")
        return "the same key gave the same run"

    async def _stop(self) -> str:
        run_id = await self._start()
        try:
            await self._harness.stop(run_id)
        except Fault as fault:
            if fault.answered != 409 or (await self._harness.status(run_id))["status"] not in ENDED:
                raise
        seconds = min(self._seconds, _STOP_SECONDS)
        if (status := await until_ended(partial(self._harness.status, run_id), seconds)) is None:
            raise Fault(f"the run was still going {seconds:g} s after it was told to stop")
        if status["status"] != "cancelled":
            raise _Unchecked(
                f"stop was accepted, but the run {status['status']}; try a longer --input"
            )
        return "the run was cancelled"


def _check_paths(files: list[Json]) -> None:
    for file in files:
        if safe_path(file["path"]) is None:
            raise Fault(f"the path {file['path'][:200]!r} is not relative to the workspace")


async def _row(name: str, work: Callable[[], Awaitable[str]], mend: str = "") -> Json:
    try:
        return row(name, PASS, await work())
    except (Fault, Invalid) as fault:
        return row(name, FAIL, f"{fault}{mend}")
    except _Unchecked as reason:
        return row(name, NOT_CHECKED, str(reason))
