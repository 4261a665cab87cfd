"""The ways in which text that is not whole JSON gives a value under a name.

Each expression matches the value alone, so that replacing it leaves the text around it as it was.
"""

import re
from typing import Any

import regex

_VALUE_FIELD = r"[\w-]{0,30}?values?|val"
"""In a pair such as `{"name": "ssn", "value": 1}`, the field that holds what the other names."""
_QUOTE = r"""\\*+["']"""
_SIGN = r"[\ \t]{0,9}(?:(?P<colon>:)|=>|=++)[\ \t]{0,9}"
# After a colon, a value with no quotes may have several words.
_VALUE = r"""(?:
    [bu]?(?P<quote>\\*["'])\K(?:(?!(?P=quote))(?:\\.|.))++
    | \K(?P<box>[\[{](?:[^\[\]{}]++|(?&box))*+[\]}]?)
    | \K(?!\s)(?:
        (?P<call>\((?:[^()]++|(?&call))*+\)?)
        | (?(colon)[^\r\n,;&"'\\()\]}]++|[^\s,;&"'\\()\]}]++)
    )++
)"""
_NO_SIGN = "(?P<colon>(?!))?"
_FIELD_AND_VALUE = rf"(?<![\w-])(?:{_VALUE_FIELD})(?:{_QUOTE})?{_SIGN}{_VALUE}"
_SAME_RECORD = r"(?:(?!\n\s*+-\ )[^{}()<>]){0,200}?"
_PREFIX = r"(?:[\w.-]{1,60}:)?"
_CONTENT = r"\K(?:(?!<\\?/?(?P=tag)[\s>]).)++(?=<\\?/(?P=tag)\s*>)"
# An element that was cut short. "Write to <email>, please" is none.
_OPEN_CONTENT = r"\K(?=[\w+<]|\s*?\n\s*+<).++"

_LEAF = re.compile(r""">([^<>]+)<|(?<=[\s:=,\[(])["']([^"']+)["'](?!\s*:)""")


def expressions(name: str) -> list[Any]:
    """`name` is an expression for the last part of any of the keys."""
    dotted = rf"(?:[\w.-]{{1,60}}\.)?(?:{name})"
    quoted = f"{_QUOTE}{dotted}{_QUOTE}"
    element = rf"<(?P<tag>{_PREFIX}{dotted})"
    forms = [
        # ssn=1, 'ssn': 1, user[ssn]=1, **SSN**: 1
        rf"(?:(?<!\w-?)|(?<=%5B))(?:{name})(?:{_QUOTE}\]?|[\]`]|%5D|\*\*)?{_SIGN}{_VALUE}",
        # --ssn 1
        rf"(?<![\w-])--(?:{name})\ ++(?!-){_NO_SIGN}{_VALUE}",
        # 'name': 'ssn', 'value': 1, and the same in YAML and in a tag's attributes
        rf"[:=]\ ?(?:{quoted}|{dotted}(?=[,;&\r\n])){_SAME_RECORD}{_FIELD_AND_VALUE}",
        rf"{_FIELD_AND_VALUE}(?={_SAME_RECORD}[:=]\ ?{quoted})",
        # [('ssn', 1), ...]
        rf"[\[(](?<=(?:[\[(]|[\])],)\s{{0,40}}.)b?{quoted},\ ?{_NO_SIGN}{_VALUE}",
        # <ssn>1</ssn>, <ssn number="1"/>
        rf"{element}(?:\s[^<>]*+)?(?<!/)>(?:{_CONTENT}|{_OPEN_CONTENT})",
        rf"""(?:{element}(?=\s)|\G(?!\A){_QUOTE})\s++[\w:.-]++={_QUOTE}\K[^<>"'\\]*+""",
        # <field name="ssn">1</field>
        rf"<(?P<tag>[\w:.-]++)\s[^<>]{{0,200}}?(?:name|key|id|type)={quoted}[^<>]*+>{_CONTENT}",
        # <name>ssn</name><value>1</value>
        rf""">\s*+{dotted}\s*+</[\w:]{{0,60}}?(?:name|key)>\s*+
        <(?P<tag>{_PREFIX}(?:{_VALUE_FIELD}|string|integer|data))(?:\s[^<>]*+)?(?<!/)>
        (?:{_CONTENT}|{_OPEN_CONTENT})""",
    ]
    return [regex.compile(f"(?isx){form}") for form in forms]


def parts_of(value: str) -> list[str]:
    """A value and, if it is markup or a container, the texts in it."""
    return [value.strip(), *((inner or quoted).strip() for inner, quoted in _LEAF.findall(value))]
