"""The collector's tables. Spans are in `chunks` and `inbox`; the rest can be rebuilt from them.

There are no foreign keys, because PostgreSQL would check one for every row on the ingest path.
Indexes for look-ups start with the key and not the agent: PostgreSQL takes a new agent for one with
few rows, and would scan all of that agent's entries.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from evalkit.storage.tables import Id, Time, metadata

# One trace's share of one export.
chunks = Table(
    "chunks",
    metadata,
    Column("id", Id, primary_key=True),
    Column("agent_id", Id, nullable=False),
    Column("trace_id", LargeBinary, nullable=False),
    Column("stamp", BigInteger, nullable=False),  # of the mapping that made the digest
    Column("digest", LargeBinary, nullable=False),
    # OTLP exports under zstd. As they come last, reading it leaves them alone.
    Column("spans", LargeBinary),
    Column("logs", LargeBinary),
    # In their place once they are in a pack: where, under which key, and how long they are.
    Column("moved", LargeBinary),
    Column("moved_bytes", BigInteger),
    Index(None, "trace_id"),
    Index(None, "agent_id", "trace_id"),  # for going through an agent's history
)

# Small exports, for the moment until they are gathered into chunks.
inbox = Table(
    "inbox",
    metadata,
    Column("agent_id", Id, primary_key=True),
    Column("key", LargeBinary, primary_key=True),  # when it came, then a serial number
    Column("spans", LargeBinary, nullable=False),
)

# A blob with the spans of the chunks in a range of ids.
packs = Table(
    "packs",
    metadata,
    Column("name", LargeBinary, primary_key=True),
    Column("first_id", Id, nullable=False),
    Column("last_id", Id, nullable=False, index=True),
    Column("emptied_at", Time),
)

# Each session's share of each trace.
traces = Table(
    "traces",
    metadata,
    Column("trace_id", LargeBinary, primary_key=True),
    Column("agent_id", Id, primary_key=True),
    Column("session_id", Text, primary_key=True),
    Column("spans", BigInteger, nullable=False),
    Column("started_at", Time, nullable=False),
    Column("ended_at", Time, nullable=False),
    Column("bare", Boolean, nullable=False),  # untagged, and nothing but model calls
    Column("calls", Text, nullable=False),  # a line for each, by which a repeat is recognised
    Index(None, "session_id", "agent_id"),
    Index(None, "bare", "agent_id", "ended_at", "started_at"),
)

sessions = Table(
    "sessions",
    metadata,
    Column("session_id", Text, primary_key=True),
    Column("agent_id", Id, primary_key=True),
    Column("source", Text, nullable=False),  # as its spans say; a claim overrides it
    Column("started_at", Time, nullable=False),
    Column("ended_at", Time, nullable=False),
    Column("failed", Boolean, nullable=False),
    Column("spans", BigInteger, nullable=False),
    Column("llm_calls", BigInteger, nullable=False),
    Column("tool_calls", BigInteger, nullable=False),
    Column("tool_errors", BigInteger, nullable=False),
    Column("prompt_tokens", BigInteger),
    Column("completion_tokens", BigInteger),
    Column("cached_tokens", BigInteger),
    Column("cost_usd", Double),
    Column("user", Text),
    Column("breakdown", LargeBinary, nullable=False),  # the totals by model and by tool
    Column("question", Text, nullable=False),
    Column("answer", Text, nullable=False),
    # When its spans last changed, by our clock. Within an agent it is unique, in commit order.
    Column("grew_at", Time, nullable=False, server_default="0"),
    Index(None, "agent_id", "started_at"),
    Index(None, "agent_id", "grew_at"),
)

# Traces and sessions that are too long to assemble at every export.
backlog = Table(
    "backlog",
    metadata,
    Column("agent_id", Id, primary_key=True),
    Column("is_session", Boolean, primary_key=True),
    Column("key", LargeBinary, primary_key=True),  # the trace's id, or the session's in UTF-8
    Column("due_at", Time, nullable=False),
)

# Traces that were deleted on request in the last day, so that late spans do not bring them back.
deleted_traces = Table(
    "deleted_traces",
    metadata,
    Column("id", Id, primary_key=True),
    Column("agent_id", Id, nullable=False, index=True),
    Column("trace_id", LargeBinary, nullable=False, index=True),
    # Null for a whole trace. Else 8 bytes for each span and session that went: an id, or a hash.
    Column("marks", LargeBinary),
    Column("deleted_at", Time, nullable=False, index=True),
)

# How far each agent's history has been read with its present mapping and prices.
rereads = Table(
    "rereads",
    metadata,
    Column("agent_id", Id, primary_key=True),
    Column("mapping_version", Integer, nullable=False),
    Column("edition", Text, nullable=False),  # of the engine, the presets and the prices
    Column("cursor", LargeBinary),  # the last trace id done; null once all are
    Column("traces_done", BigInteger, nullable=False),
    Column("traces_total", BigInteger, nullable=False),
)

# Exporters rarely show a refusal, so the latest of each kind is kept for `traces check`.
refusals = Table(
    "refusals",
    metadata,
    Column("agent_id", Id, primary_key=True),  # 0: the export named no agent that it may write to
    Column("cause", Text, primary_key=True),
    Column("message", Text, nullable=False),
    Column("count", BigInteger, nullable=False),
    Column("last_at", Time, nullable=False),
)
