"""The tools for a run's files."""

import codecs
from contextlib import aclosing
from typing import Annotated

from msgspec import Meta

from evalkit.domain.errors import Unsupported
from evalkit.domain.jsontext import Json
from evalkit.gateway.mcp import replies
from evalkit.gateway.mcp.reader import Reader
from evalkit.gateway.mcp.tool import Limit, Offset, OfRun


class ListRunFiles(OfRun, kw_only=True):
    """List the files of a run's workspace. An artifact is one that the run gave as a result."""

    limit: Limit = 100
    offset: Offset = 0

    async def run(self, reader: Reader) -> Json:
        listed = await reader.get("ListRunFiles", agent=self.agent, run_id=self.run_id)
        return replies.page_of_all("files", listed.pop("files"), self.offset, self.limit, listed)


class ReadRunFile(OfRun, kw_only=True):
    """Read one of a run's text files."""

    path: Annotated[str, Meta(description="As list_run_files gives it.")]
    offset: Offset = 0

    async def run(self, reader: Reader) -> Json:
        try:
            rest = await self._from_offset(reader)
        except UnicodeDecodeError:
            raise Unsupported("the file is not UTF-8 text, and this tool reads no other") from None
        return replies.text_page("text", rest, self.offset, {})

    async def _from_offset(self, reader: Reader) -> str:
        """A little more than a page, so that a large file is never held whole."""
        decode = codecs.getincrementaldecoder("utf-8-sig")().decode
        file = {"agent": self.agent, "run_id": self.run_id, "path": self.path}
        text, to_skip = "", self.offset
        async with aclosing(reader.download("DownloadRunFile", **file)) as chunks:
            async for chunk in chunks:
                piece = decode(chunk.data)
                text += piece[to_skip:]
                to_skip = max(to_skip - len(piece), 0)
                if len(text) > replies.MAX_BYTES:
                    return text
        return text + decode(b"", final=True)


TOOLS = (ListRunFiles, ReadRunFile)
