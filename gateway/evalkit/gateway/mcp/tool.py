"""What every tool is, and the arguments that several take."""

from typing import Annotated

from msgspec import Meta, Struct

from evalkit.domain.jsontext import Json
from evalkit.domain.names import snake_case
from evalkit.gateway.mcp.reader import Reader

Agent = Annotated[str, Meta(description="NAME@WORKSPACE, or NAME in your own workspace.")]
Limit = Annotated[int, Meta(ge=1, le=200, description="The most entries on a page.")]
Offset = Annotated[int, Meta(ge=0, description="The last page's `next_offset`.")]


class Tool(Struct, kw_only=True, forbid_unknown_fields=True):
    """The docstring is what the model reads, and the fields are the arguments."""

    @classmethod
    def name(cls) -> str:
        return snake_case(cls.__name__)

    async def run(self, reader: Reader) -> Json:
        """A reply from `replies`, so that it fits."""
        raise NotImplementedError


class OfRun(Tool, kw_only=True):
    agent: Agent
    run_id: str
