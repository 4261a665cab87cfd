"""Ports and limits that clients and the server must agree on."""

HTTP_PORT = 4318
GRPC_PORT = 4317

MAX_BODY_BYTES = 64 << 20
"""Of an API request, and of an OTLP export after inflating."""

MAX_FIXTURE_BYTES = 2 << 30
MAX_RUN_FILE_BYTES = 1 << 30
"""Of a file that is read from a harness."""

MAX_RUNS = 1_000_000
"""In one experiment: cases times repetitions."""

MAX_SESSION_ID = 500
"""Characters in a run's id, or in that of a session that it claims."""

MAX_TEXT = 2000
"""Characters of a run's question, and of its answer, that are listed and searched."""

DELETED_TRACE = "deleted trace"
"""The cause under which `traces check` counts what was sent for a trace after its deletion."""
