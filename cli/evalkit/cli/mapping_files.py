"""Reads what `--mapping` names."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evalkit.domain.errors import Invalid

MappingOption = Annotated[
    str | None, typer.Option(help="A mapping file, or a preset's name such as auto.")
]


def read_mapping(name: str | None) -> Any:
    """A file's document, or a preset's name as it is. The server checks either."""
    from evalkit.domain import jsontext

    if name is None or (name.isidentifier() and not Path(name).is_file()):
        return name
    try:
        return jsontext.loads(Path(name).read_bytes())
    except ValueError as error:
        raise Invalid(f"{name} is not JSON: {error}") from None
