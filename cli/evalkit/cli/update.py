"""`evalkit update` and `evalkit skills install`."""

from pathlib import Path
from typing import Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, group

app = group()
skills_app = group("Give coding agents evalkit's skills and docs.")


@command(app, "update", example="evalkit update")
def update(
    url: Annotated[
        str | None, typer.Option(help="The server; by default the one you are logged in to.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")
    ] = False,
) -> None:
    """Move to the server's build: this CLI, the project's pin, and installed skills.

    Run it in the project. It reinstalls the CLI with what installed it (uv tool, pipx or pip),
    points the evalkit-py pin in pyproject.toml at the server's wheel, runs `uv sync` if there is
    a uv.lock, and refreshes what `evalkit skills install` wrote.
    """
    from evalkit.cli.updating import plan_update
    from evalkit.client.releases import server_release

    release = server_release(url)
    steps = plan_update(release)
    lines = [f"Would {step.what}." for step in steps] if dry_run else []
    if not dry_run:
        for step in steps:
            output.note(f"{step.what[0].upper()}{step.what[1:]}...")
            step.run()
        lines.append(f"Up to date with {release.origin} (evalkit {release.version}).")
    document = release._asdict() | {"steps": [step.what for step in steps], "dry_run": dry_run}
    output.result(document, "\n".join(lines) or "Nothing would change.")


@command(skills_app, "install", example="evalkit skills install --dir .claude/skills")
def install(
    folder: Annotated[
        Path, typer.Option("--dir", help="Where your coding agent looks for skills.")
    ] = Path(".claude/skills"),
    force: Annotated[
        bool, typer.Option("--force", help="Also replace files that you changed or wrote.")
    ] = False,
) -> None:
    """Copy the five skills into a folder, with the docs beside them in evalkit-docs/.

    `evalkit update` refreshes them. A file that you changed is kept, and named.
    """
    from evalkit.client.skills import install_skills

    done = install_skills(folder, force)
    lines = [f"Installed {', '.join(done.skills)} and the docs in {folder}."]
    lines += [f"Kept your {folder / name}; --force replaces it." for name in done.kept]
    output.result({"dir": str(folder)} | done._asdict(), "\n".join(lines))
