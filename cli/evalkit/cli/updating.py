"""What `evalkit update` does. It installs from the server's wheel, and never by name."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata, util
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.cli import output
from evalkit.client.files import read_text, shown
from evalkit.client.releases import Release
from evalkit.client.skills import installed_folders
from evalkit.domain.errors import EvalkitError, Invalid

_NAME = "evalkit-py"
_REQUIREMENT = re.compile(
    r"\s*evalkit[-_.]py\s*(?P<extras>\[[^\]]*\])?\s*(?:[@<>=!~(][^;]*)?(?:;(?P<marker>.*))?",
    re.IGNORECASE,
)


class Step(NamedTuple):
    what: str
    run: Callable[[], object]


def plan_update(release: Release) -> list[Step]:
    project = _project_folder()
    steps = list(_pin_steps(project, release.wheel_url))
    synced = (project / "uv.lock").exists() and bool(steps)
    if not (synced and Path(sys.prefix) == project / ".venv"):
        steps += _cli_steps(release.wheel_url)
    for folder in installed_folders(project):
        # In a new process, since by then the new build holds the skills.
        main = [sys.executable, "-P", "-c", "from evalkit.cli.main import main; main()"]
        command = [*main, "skills", "install", "--dir", str(folder)]
        steps.append(Step(f"refresh the skills in {shown(folder)}", partial(_run, command)))
    return steps


def _project_folder() -> Path:
    folders = (Path.cwd(), *Path.cwd().parents)
    return next((each for each in folders if (each / "pyproject.toml").is_file()), Path.cwd())


def _cli_steps(wheel_url: str) -> Iterator[Step]:
    source = json.loads(metadata.distribution(_NAME).read_text("direct_url.json") or "{}")
    if source.get("url") == wheel_url:
        return
    if source.get("dir_info", {}).get("editable"):
        output.note(f"This CLI runs from a clone ({source['url']}), so git updates it.")
        return
    extra = "[server]" if util.find_spec("alembic") and util.find_spec("genai_prices") else ""
    extra = extra or ("[otel]" if _has("opentelemetry-exporter-otlp-proto-common") else "")
    tool, commands = _installer(f"{_NAME}{extra} @ {wheel_url}")
    yield Step(f"reinstall the CLI with {tool}", partial(_run, *commands))


def _has(distribution: str) -> bool:
    return any(metadata.distributions(name=distribution))


def _installer(requirement: str) -> tuple[str, list[list[str]]]:
    if (receipt := Path(sys.prefix, "uv-receipt.toml")).exists():
        # uv keeps the environment, but would drop what was added to it with --with.
        others = tomllib.loads(read_text(receipt))["tool"]["requirements"][1:]
        added = [word for other in others for word in ("--with", _as_requirement(other))]
        return "uv tool", [["uv", "tool", "install", "--force", requirement, *added]]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return "pipx", [["pipx", "install", "--force", requirement]]
    if not util.find_spec("pip"):
        return "uv pip", [["uv", "pip", "install", "--python", sys.executable, requirement]]
    # pip takes another build of the same version for the one that it has.
    return "pip", [[*pip, "--force-reinstall", "--no-deps", requirement], [*pip, requirement]]


def _as_requirement(entry: dict[str, Any]) -> str:
    places = (entry[key] for key in ("url", "path", "directory", "editable") if key in entry)
    place = f"git+{entry['git']}" if "git" in entry else next(places, "")
    extras = f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
    return f"{entry['name']}{extras}" + (f" @ {place}" if place else entry.get("specifier", ""))


def _pin_steps(project: Path, wheel_url: str) -> Iterator[Step]:
    path, lock = project / "pyproject.toml", project / "uv.lock"
    if not path.exists():
        return
    # As bytes, so that its line ends stay as they are.
    old = path.read_bytes().decode(errors="surrogateescape")
    new = _pinned(path, old, wheel_url)
    if new != old:
        content = new.encode(errors="surrogateescape")
        yield Step(f"move the pin in {shown(path)}", partial(path.write_bytes, content))
    # The lock is also behind after an update whose `uv sync` failed.
    if wheel_url in new and lock.exists() and (new != old or wheel_url not in read_text(lock)):
        # Without --inexact it would remove the extras and groups that the user had synced.
        yield Step("run uv sync", partial(_run, ["uv", "sync", "--inexact"], folder=project))


def _pinned(path: Path, text: str, wheel_url: str) -> str:
    """The file with only its pins changed."""
    try:
        document = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f"{shown(path)} is not TOML: {error}") from None
    tools = document.get("tool", {})
    # `uv add` and `poetry add` keep the URL in a table of their own.
    if source := _entry(tools.get("uv", {}).get("sources", {})) or _poetry_entry(tools):
        if isinstance(source, dict) and "url" in source:
            return text.replace(source["url"], wheel_url)
        output.note(f"{shown(path)} takes evalkit from no wheel's URL, so that pin is left to you.")
        return text
    project = document.get("project", {})
    lists = [project.get("dependencies", []), tools.get("uv", {}).get("dev-dependencies", [])]
    lists += project.get("optional-dependencies", {}).values()
    lists += document.get("dependency-groups", {}).values()
    for old in {item for items in lists for item in items if isinstance(item, str)}:
        if match := _REQUIREMENT.fullmatch(old):
            marker = f" ; {match['marker'].strip()}" if match["marker"] else ""
            new = json.dumps(f"{_NAME}{match['extras'] or ''} @ {wheel_url}{marker}")
            text = text.replace(json.dumps(old), new).replace(f"'{old}'", new)
    return text


def _entry(table: dict[str, Any]) -> Any:
    return next((value for name, value in table.items() if _REQUIREMENT.fullmatch(name)), None)


def _poetry_entry(tools: dict[str, Any]) -> Any:
    poetry = tools.get("poetry", {})
    groups = (poetry, *poetry.get("group", {}).values())
    return next(filter(None, (_entry(group.get("dependencies", {})) for group in groups)), None)


def _run(*commands: list[str], folder: Path | None = None) -> None:
    for command in commands:
        if not shutil.which(command[0]):
            raise Invalid(f"{command[0]} is not on the PATH; add it, or run: {shlex.join(command)}")
        done = subprocess.run(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        if done.stdout.strip():
            output.note(done.stdout.rstrip())
        if done.returncode:
            raise EvalkitError(f"this failed, for the reason above: {shlex.join(command)}")
