"""The wheel that a server hands out, and `evalkit update`."""

import io
import json
import subprocess
import sys
import sysconfig
import zipfile
from importlib import metadata
from pathlib import Path

import httpx
import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from evalkit.domain.version import VERSION
from evalkit.server.wheel import Wheel
from tests.support.experiments import Bench, case
from tests.support.server import Server, clean_environment

one_database = pytest.mark.parametrize("new_database", ["sqlite"], indirect=True)

SCRIPT = """
from evalkit.sdk import run_experiment
print(run_experiment(dataset={!r}, agent={!r}, task=lambda input: "Shipped.").experiment_id)
"""


def lend_dependencies(venv, name, extra="", lent=None):
    """Links in just what `name` requires, so that pip needs no index."""
    lent = set() if lent is None else lent
    site = Path(sysconfig.get_path("purelib", vars={"base": venv}))
    for requirement in map(Requirement, metadata.requires(name) or ()):
        if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
            continue
        for its_extra in {"", *requirement.extras}:
            if (requirement.name, its_extra) not in lent:
                lent.add((requirement.name, its_extra))
                lend_dependencies(venv, requirement.name, its_extra, lent)
        installed = metadata.distribution(requirement.name)
        # Whole packages, with their bytecode; a namespace package is shared, so its parts.
        packages = {file.parent for file in installed.files if file.name == "__init__.py"}
        for file in installed.files:
            top = next((each for each in reversed(file.parents) if each in packages), file)
            if ".." not in top.parts and not (site / top).exists():
                (site / top).parent.mkdir(parents=True, exist_ok=True)
                (site / top).symlink_to(installed.locate_file(top))


@one_database
@pytest.mark.timeout(240)
def test_a_new_venv_installs_the_servers_wheel_runs_an_experiment_and_updates(api, agent, tmp_path):
    venv = tmp_path / "venv"
    login = {"EVALKIT_SERVER_URL": api.url, "EVALKIT_TOKEN": api.login.token}

    def run(program, *arguments):
        env = clean_environment() | login | {"PIP_NO_INDEX": "1", "PIP_NO_COMPILE": "0"}
        command = [venv / "bin" / program, *arguments]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    lend_dependencies(venv, "evalkit-py")
    wheel_url = api.get("/api/cli")["wheel_url"]
    assert wheel_url in httpx.get(f"{api.url}/docs/install").text
    run("pip", "install", wheel_url)
    assert run("evalkit", "--version") == f"evalkit {VERSION}\n"
    bench = Bench(api, agent)
    bench.write(case("ships", contains=["Shipped"]), case("refunds", contains=["Refunded"]))
    experiment_id = run("python", "-c", SCRIPT.format(bench.dataset, agent)).strip()
    outcomes = json.loads(run("evalkit", "summary", experiment_id, "--json"))["outcomes"]
    assert (outcomes["passed"], outcomes["failed"]) == (1, 1)
    assert json.loads(run("evalkit", "update", "--json"))["steps"] == []

    # Installed from a wheel, it would hand out the same build as the clone does.
    build = run(
        "python", "-P", "-c", "from evalkit.server.wheel import Wheel; print(Wheel().build)"
    )
    assert f"/{build.strip()}/" in wheel_url

    # The same version, but another build.
    lend_dependencies(venv, "evalkit-py", "server")
    page = next(venv.glob("lib/*/site-packages/evalkit/manual/install.md"))
    page.write_text("An earlier build")
    earlier = Server(tmp_path)
    earlier.program = venv / "bin" / "evalkit"
    with earlier:
        old_url = httpx.get(f"{earlier.url}/api/cli").json()["wheel_url"]
        old_wheel = httpx.get(old_url).content
    run("evalkit", "skills", "install")
    (next(venv.glob("lib/*/site-packages/evalkit_py-*")) / "direct_url.json").write_text(
        json.dumps({"url": old_url})
    )
    assert json.loads(run("evalkit", "update", "--json"))["steps"] == [
        "reinstall the CLI with pip",
        "refresh the skills in .claude/skills",
    ]
    assert Path(".claude/skills/evalkit-docs/install.md").read_text().startswith("# Install")
    with earlier as upgraded:
        new_url = httpx.get(f"{upgraded.url}/api/cli").json()["wheel_url"]
        assert new_url != old_url
        assert new_url.removeprefix(upgraded.url) == wheel_url.removeprefix(api.url)
        assert httpx.get(old_url).content == old_wheel
        assert httpx.get(new_url).content == httpx.get(wheel_url).content


def test_a_data_folder_inside_the_clone_stays_out_of_the_wheel(monkeypatch):
    files = {}
    for name in ("a.py", ".env", "data/secret.key", "data/evalkit.db", "data/blobs/fixtures/ab"):
        files[f"evalkit/{name}"] = Path(__file__)
    monkeypatch.setattr("evalkit.server.wheel._clone_files", lambda clone: files)
    with zipfile.ZipFile(io.BytesIO(Wheel().pack())) as archive:
        assert files.keys() & set(archive.namelist()) == {"evalkit/a.py"}


def test_the_wheel_holds_what_a_real_build_would():
    def contents(wheel):
        with zipfile.ZipFile(wheel) as archive:
            return {n: archive.read(n) for n in archive.namelist() if ".dist-info/" not in n}

    [built] = WheelBuilder(str(Path(__file__).parents[2])).build(
        directory=str(Path.cwd()), versions=["standard"]
    )
    ours, real = contents(io.BytesIO(Wheel().pack())), contents(built)
    assert ours.keys() == real.keys()
    assert [name for name in real if ours[name] != real[name]] == []


@one_database
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            '[project]\r\ndependencies = [\r\n  "evalkit-py[otel]==0.0.9", # ours\r\n'
            '  "evalkit-python>=1"]\r\n',
            '[project]\r\ndependencies = [\r\n  "evalkit-py[otel] @ URL", # ours\r\n'
            '  "evalkit-python>=1"]\r\n',
        ),
        (
            "[dependency-groups]\ndev = ['Evalkit_Py @ http://a/b.whl ; os_name == \"posix\"']",
            '[dependency-groups]\ndev = ["evalkit-py @ URL ; os_name == \\"posix\\""]',
        ),
        (
            'project.dependencies = ["evalkit-py"]\ntool.uv.sources.evalkit-py.url = "http://a/b"',
            'project.dependencies = ["evalkit-py"]\ntool.uv.sources.evalkit-py.url = "URL"',
        ),
        ('[project]\nname = "shop"\n', '[project]\nname = "shop"\n'),
    ],
)
def test_update_moves_the_pin_and_nothing_else(api, cli, before, after):
    project = Path("pyproject.toml")
    project.write_bytes(before.encode())
    planned = cli.json("update", "--dry-run")["steps"]
    assert planned == ([] if before == after else ["move the pin in pyproject.toml"])
    assert project.read_bytes().decode() == before
    wheel_url = cli.json("update")["wheel_url"]
    assert project.read_bytes().decode() == after.replace("URL", wheel_url)
