"""A case as parsed: what the agent is given, and how its run is scored."""

import hashlib
from typing import Any, Self

import msgspec

from evalkit.domain import jsontext
from evalkit.domain.jsontext import Json


class CaseFixture(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An input file, as fixtures.yaml declared it when the case was synced."""

    key: str
    sha256: str
    context: str = ""


class Case(msgspec.Struct, forbid_unknown_fields=True):
    """An overlay's entry is a case with only an id and evaluators."""

    id: str
    input: Any = None
    expected: Any = None
    """None when the case has no reference answer."""
    evaluators: Json = {}
    """Effective: the dataset's defaults, and any overlay, are already applied."""
    fixtures: list[CaseFixture] = []
    tags: list[str] = []
    timeout: float | None = None
    """Seconds."""

    @classmethod
    def from_content(cls, id: str, content: Json, tags: list[str], timeout: float | None) -> Self:
        return msgspec.convert({**content, "id": id, "tags": tags, "timeout": timeout}, cls)

    @classmethod
    def from_api(cls, listed: Json) -> Self:
        """From an item of `GET /api/datasets/{dataset}/cases?content=true`."""
        return cls.from_content(listed["id"], listed["content"], listed["tags"], listed["timeout"])

    def content(self) -> Json:
        """What a reviewer approves. Tags, the time limit and layout are no part of it."""
        return {
            "input": self.input,
            "expected": self.expected,
            "evaluators": self.evaluators,
            "fixtures": msgspec.to_builtins(self.fixtures),
        }

    def content_hash(self) -> str:
        return hashlib.sha256(jsontext.dumps(self.content(), sort_keys=True)).hexdigest()

    def task_hash(self) -> str:
        """Of what the agent is given. While it is unchanged, an old run can be scored again."""
        given = [self.input, self.fixtures]
        return hashlib.sha256(jsontext.dumps(given, sort_keys=True)).hexdigest()

    def overlaid(self, evaluators: Json) -> Self:
        merged = effective_evaluators(self.evaluators, evaluators)
        return msgspec.structs.replace(self, evaluators=merged)


def effective_evaluators(inherited: Json, own: Json) -> Json:
    """An evaluator replaces the inherited one of its name, and null removes it."""
    return {name: config for name, config in (inherited | own).items() if config is not None}


def split_reference(text: str) -> tuple[str, str]:
    """The dataset and the split in `finance/tax@dev` or `finance@dev/tax`."""
    before, at, after = text.partition("@")
    name, _, first = before.partition("/")
    workspace, _, second = after.partition("/")
    return name + at + workspace, f"{first}/{second}".strip("/")


def filled(fields: Json) -> Json:
    """A case's fields without those that it leaves out, as its author would write them."""
    kept = ("input", "expected")
    return {k: v for k, v in fields.items() if v or (k in kept and v is not None)}
