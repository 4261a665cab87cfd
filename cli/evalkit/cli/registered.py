"""What the commands for agents and for remote evaluators share."""

import os
from typing import Annotated, Any

import typer

from evalkit.domain.errors import Invalid

ApiKeyEnv = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The variable that holds its key, read once and stored encrypted. Shared workspaces "
        'only; "" removes the key.',
    ),
]
Archived = Annotated[bool, typer.Option("--archived", help="Include archived ones.")]


def key_from(variable: str | None) -> str | None:
    if not variable:
        return variable
    if not (key := os.environ.get(variable.removeprefix("env:"))):
        # Not repeated, since people paste the key itself here.
        raise Invalid("the variable that --api-key-env names is empty or not set; export it first")
    return key


def placed(name: str, workspace: str | None) -> dict[str, str]:
    """The name and workspace of something new, from NAME[@WORKSPACE] and --workspace."""
    name, _, named = name.partition("@")
    if workspace and named and workspace != named:
        raise Invalid(f'the name says workspace "{named}" and --workspace "{workspace}"')
    return {"name": name, "workspace": workspace or named}


def marked(row: dict[str, Any]) -> str:
    return f"{row['ref']}{' (archived)' if row['archived_at'] else ''}"
