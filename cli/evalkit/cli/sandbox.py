"""What `evalkit try` does. The server and the sample each run as a user would run them."""

import json
import os
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from evalkit.cli import output
from evalkit.client.api import Api
from evalkit.client.experiments import read_runs, read_scorecard, run_url
from evalkit.client.login import Login
from evalkit.domain.defaults import GRPC_PORT, HTTP_PORT
from evalkit.domain.errors import Conflict, EvalkitError
from evalkit.domain.exporters import export_lines, exporter_settings
from evalkit.domain.jsontext import Json
from evalkit.domain.run_text import run_text
from evalkit.domain.runs import Run
from evalkit.domain.scorecard_text import scorecard_text

_SAMPLE, _SCRIPT = Path(__file__).with_name("sample"), "support_agent.py"


class Model(NamedTuple):
    name: str
    base_url: str
    api_key: str | None


def run_sandbox(data_dir: Path, model: Model | None, stay: bool) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    password, project = _password(data_dir), _copy_sample(data_dir / "sample", model)
    with _server(data_dir, password) as (process, started), _admin(started, password) as api:
        output.note(
            f"Running the sample agent on {model.name}, which is also the judge."
            if model
            else "The sample agent's model is scripted; its tools, spans and scores are real. "
            "Add --model to use your own."
        )
        card = read_scorecard(api, _run_sample(api, project, model))
        document = card | {"scripted": model is None, "server": started["url"]}
        parts = [scorecard_text(card), _first_problem(api, card)]
        if stay:
            own = _own_agent(api, started) | {"username": "admin", "password": password}
            document |= own
            parts.append(next_steps(api.url, project, own))
        else:
            parts.append("The server has stopped. Run `evalkit try` without --exit to look around.")
        output.result(document, "\n\n".join(filter(None, parts)))
        if stay:
            with suppress(KeyboardInterrupt):
                if process.wait():
                    raise EvalkitError("the server stopped by itself")


def _password(data_dir: Path) -> str:
    file = data_dir / "admin-password"
    file.touch(mode=0o600)
    if not file.stat().st_size:
        file.write_text(secrets.token_hex(12))
    return file.read_text().strip()


def _copy_sample(project: Path, model: Model | None) -> Path:
    """Files that are already there may hold the user's changes, and stay."""
    for source in (*_SAMPLE.rglob("*.yaml"), _SAMPLE / _SCRIPT):
        if not (target := project / source.relative_to(_SAMPLE)).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    settings = "cases: cases\n"
    if model:
        entry = f"{json.dumps(model.base_url)}: {'env:SAMPLE_API_KEY' if model.api_key else 'null'}"
        settings += f"credentials:\n  llm_providers:\n    {entry}\n"
    (project / "evalkit.yaml").write_text(settings)
    return project


def _environment(**own: str) -> dict[str, str]:
    """Without the settings of any other server or exporter."""
    foreign = ("EVALKIT_", "OTEL_", "SAMPLE_")
    return {k: v for k, v in os.environ.items() if not k.startswith(foreign)} | own


def _free(port: int) -> str:
    """The port, or if it is taken 0, for which the server picks one."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return "0"
    return str(port)


@contextmanager
def _server(data_dir: Path, password: str) -> Iterator[tuple["subprocess.Popen[str]", Json]]:
    command = [sys.executable, "-P", "-c", "from evalkit.cli.main import main; main()", "serve"]
    command += ["--json", "--data-dir", str(data_dir)]
    command += ["--http-port", _free(HTTP_PORT), "--grpc-port", _free(GRPC_PORT)]
    environment = _environment(EVALKIT_ADMIN_PASSWORD=password)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            lines = []
            for line in process.stdout:
                lines.append(line)
                if line == "}\n":
                    break
            started = json.loads("".join(lines) or "{}")
            if "url" not in started:
                raise EvalkitError("the server did not start")
            yield process, started
        finally:
            process.terminate()


def _admin(started: Json, password: str) -> Api:
    with Api(Login(started["url"])) as api:
        token = api.post("/api/login", {"username": "admin", "password": password})["token"]
    return Api(Login(started["url"], token))


def _ensure_agent(api: Api, name: str) -> None:
    with suppress(Conflict):
        api.post("/api/agents", {"name": name})


def _run_sample(api: Api, project: Path, model: Model | None) -> str:
    _ensure_agent(api, "sample")
    environment = _environment(EVALKIT_SERVER_URL=api.url, EVALKIT_TOKEN=api.login.token)
    if model:
        environment |= {"SAMPLE_MODEL": model.name, "SAMPLE_BASE_URL": model.base_url}
        environment["SAMPLE_API_KEY"] = model.api_key or ""
    done = subprocess.run(
        [sys.executable, _SCRIPT], cwd=project, env=environment, capture_output=True, text=True
    )
    if done.returncode or not done.stdout:
        raise EvalkitError(
            f"{project / _SCRIPT} failed; delete its folder for a fresh copy\n{done.stderr}"
        )
    return done.stdout.split()[-1]


def _first_problem(api: Api, card: Json) -> str:
    for document in read_runs(api, card["experiment_id"], card["problems"][:1]):
        run = Run.from_json(document)
        url = run_url(api, card["agent"], run.run_id)
        return f'What happened in "{run.case_id}":\n\n{run_text(run, width=400)}\n{url}'
    return ""


def _own_agent(api: Api, started: Json) -> Json:
    _ensure_agent(api, "myagent")
    token = api.post("/api/agents/myagent/tokens", {"name": "evalkit try"})["token"]
    exporter = exporter_settings(api.url, token)
    client = {"EVALKIT_SERVER_URL": api.url, "EVALKIT_TOKEN": api.login.token}
    return {"exporter": exporter, "grpc_url": started["grpc_url"], "client": client}


def next_steps(url: str, project: Path, own: Json) -> str:
    # `make try` activates nothing, so the shell may not find the command.
    scripts = shlex.quote(sysconfig.get_path("scripts"))
    path = [] if shutil.which("evalkit") else [f'  export PATH={scripts}:"$PATH"']
    return "\n".join(
        [
            f"evalkit is running at {url} (user admin, password {own['password']}).",
            "",
            f'To send your own agent\'s spans to "myagent" (OTLP/gRPC is at {own["grpc_url"]}):',
            indent(export_lines(own["exporter"]), "  "),
            "",
            "To use the CLI and the SDK here, or to mend the sample and run it again:",
            *path,
            indent(export_lines(own["client"]), "  "),
            f"  cd {shlex.quote(str(project))} && {shlex.quote(sys.executable)} {_SCRIPT}",
            "",
            "Press Ctrl-C to stop.",
        ]
    )
