"""The official MCP client, for tests that are not async."""

import json
from contextlib import asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from evalkit.gateway.mcp.replies import MAX_BYTES

HOST = "evalkit.example.com"
"""Sent as the Host header, as a proxy in front of the server would."""


class Session:
    def __init__(self, portal, client):
        self._portal, self.client = portal, client
        self.called = set()

    def tools(self):
        return self._portal.call(self.client.list_tools).tools

    def call(self, name, **arguments):
        """The reply of a call that must succeed, and fit."""
        result = self._portal.call(self.client.call_tool, name, arguments)
        (text,) = [block.text for block in result.content]
        assert not result.is_error, text
        assert json.loads(text) == result.structured_content
        assert len(text.encode()) <= MAX_BYTES
        self.called.add(name)
        return result.structured_content

    def pages(self, name, **arguments):
        offset = 0
        while offset is not None:
            yield (page := self.call(name, **arguments, offset=offset))
            offset = page["next_offset"]

    def error(self, name, **arguments):
        result = self._portal.call(self.client.call_tool, name, arguments)
        assert result.is_error, result
        return result.content[0].text


@contextmanager
def connected(server, token=None, mode="auto", auth=None):
    """`mode` is "legacy" for the revisions that open with `initialize`. `auth` signs in."""

    @asynccontextmanager
    async def client():
        headers = {"authorization": f"Bearer {token}", "host": HOST} if token else {}
        async with (
            httpx2.AsyncClient(headers=headers, auth=auth, verify=False) as http,
            Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode) as it,
        ):
            yield it

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client()) as opened:
        yield Session(portal, opened)


def post(server, token, method="tools/list", params=None, **headers):
    """One bare request, to see its status and headers."""
    headers |= {"authorization": f"Bearer {token}"} if token else {}
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
    return httpx2.post(f"{server.url}/mcp", json=message, headers=headers, verify=False)
