"""Writes dataset folders, and makes users and shared workspaces."""

from pathlib import Path
from textwrap import dedent


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
    return path


def write_cases(path, **questions):
    """A case for each id, with that question."""
    lines = [f"- id: {id}\n  input: {{question: {text}}}\n" for id, text in questions.items()]
    return write(path, "".join(lines))


def listed(api, dataset, **query):
    """A dataset's cases by id."""
    return {c["id"]: c for c in api.get(f"/api/datasets/{dataset}/cases", **query)["cases"]}
