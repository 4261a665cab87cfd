"""Python objects that an instrumentation wrote as their repr."""

import enum
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalkit.collector.mapping.reprs import MAX_DEPTH, MAX_VALUES, with_reprs_read

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


class Role(enum.StrEnum):
    USER = "user"


@dataclass
class ToolCall:
    _given: object


@settings(max_examples=100, derandomize=True, deadline=None)
@given(VALUES)
def test_what_python_writes_is_read_back(value):
    assert with_reprs_read([repr(ToolCall(value))]) == [{"type": "tool_call", "given": value}]


def test_an_enum_is_its_value_and_what_has_no_literal_stays_text():
    read = with_reprs_read(repr(ToolCall((Role.USER, len, "Usage(cached_tokens=9)"))))

    assert read["given"] == ["user", "<built-in function len>", "Usage(cached_tokens=9)"]


@pytest.mark.parametrize(
    "text",
    [
        "Usage(input_tokens=12",
        "Usage(input_tokens=12) is what it said",
        "Usage(text='\\Uffffffff')",
        "{'odd'}",
        f"Usage(a={'[' * (MAX_DEPTH + 1)}{']' * (MAX_DEPTH + 1)})",
        f"Usage(a=[{'1,' * MAX_VALUES}])",
    ],
    ids=lambda text: text[:30],
)
def test_what_is_not_a_whole_repr_within_the_limits_stays_text(text):
    assert with_reprs_read(text) == text
