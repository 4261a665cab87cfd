"""Which code an experiment ran."""

import os
import subprocess

from evalkit.domain.jsontext import Json

# CI checks out a bare commit, and names the branch in one of these.
_BRANCH_VARIABLES = ("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "BUILDKITE_BRANCH")


def git_state() -> Json:
    """The `git_` fields of a setup, for the working folder; none outside a repository."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"]
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return {}
    lines = done.stdout.decode(errors="replace").splitlines()
    headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    commit, branch = headers.get("branch.oid"), headers.get("branch.head")
    if branch == "(detached)":
        branch = next(filter(None, map(os.environ.get, _BRANCH_VARIABLES)), None)
    return {
        "git_commit": None if commit == "(initial)" else commit,
        "git_branch": branch,
        "git_dirty": len(lines) > len(headers),
    }
