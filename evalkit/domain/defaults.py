"""Ports and limits that clients and the server must agree on."""

HTTP_PORT = 4318
GRPC_PORT = 4317

MAX_BODY_BYTES = 64 << 20
"""Of an API request, and of an OTLP export after inflating."""

MAX_FIXTURE_BYTES = 2 << 30
