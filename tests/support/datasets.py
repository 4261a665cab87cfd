"""Writes dataset folders, and reads their cases back."""

from pathlib import Path
from textwrap import dedent

from hypothesis import strategies as st

_TEXT = st.text() | st.text("'\"=+-@[]{},; \t\r\n01.e") | st.sampled_from(["true", "1.10", "null"])
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | _TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXT, inner, max_size=3),
    max_leaves=5,
)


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
