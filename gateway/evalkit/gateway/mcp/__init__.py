"""The read-only MCP server. The SDK and PyJWT load on first use, to keep the start quick."""
