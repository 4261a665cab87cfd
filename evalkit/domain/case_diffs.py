"""What an edit changed in a case."""

import difflib

from evalkit.domain import yamltext
from evalkit.domain.cases import filled
from evalkit.domain.jsontext import Json


def content_diff(old: Json, new: Json, old_name: str, new_name: str) -> str:
    """A unified diff of the two as YAML."""
    before, after = (yamltext.dumps(filled(each)).splitlines(keepends=True) for each in (old, new))
    return "".join(difflib.unified_diff(before, after, old_name, new_name))
