"""What the list of an agent's runs holds besides its sessions, and the index over all of it.

Whoever changes a run in any of these tables, or in `sessions` or `session_claims`, calls
`services/run_index.py` in the same transaction. Keys start as those of `sessions` do.
"""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from evalkit.storage.tables import Id, Time, metadata

# Each experiment's run, as lists show it. It claims at least the session that has its own id.
recorded_runs = Table(
    "recorded_runs",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("agent_id", Id, primary_key=True),
    Column("experiment_id", Text, nullable=False),
    Column("started_at", Time, nullable=False),
    Column("facts", LargeBinary, nullable=False),  # `Recorded`, in MessagePack
    Index(None, "agent_id", "started_at"),
)

# From an application's end users. It may come before the session's spans.
feedback = Table(
    "feedback",
    metadata,
    Column("session_id", Text, primary_key=True),
    Column("agent_id", Id, ForeignKey("agents.id"), primary_key=True),
    Column("user", Text, primary_key=True),  # empty: not given
    Column("key", Text, primary_key=True),
    Column("rating", Double),
    Column("comment", Text, nullable=False),
    Column("created_at", Time, nullable=False),
)

# Each rule's latest scores of an app run.
online_scores = Table(
    "online_scores",
    metadata,
    Column("session_id", Text, primary_key=True),
    Column("agent_id", Id, ForeignKey("agents.id"), primary_key=True),
    Column("rule", Text, primary_key=True),
    Column("outcome", Text, nullable=False),
    Column("spans", BigInteger, nullable=False),  # that the session held when it was scored
    Column("scored_at", Time, nullable=False),
    Column("scores", LargeBinary, nullable=False),  # JSON, by evaluator
    Index(None, "agent_id", "rule", "outcome"),
)

# All of an agent's runs that started from `since` to before `until`, indexed and added up.
segments = Table(
    "segments",
    metadata,
    Column("id", Text, primary_key=True),  # random, so never used again
    Column("agent_id", Id, nullable=False),
    Column("since", Time, nullable=False),
    Column("until", Time, nullable=False),
    Column("runs", Integer),  # null while it is being built
    Column("begun_at", Time, nullable=False),
    Index(None, "agent_id", "until"),
)

segment_parts = Table(
    "segment_parts",
    metadata,
    Column("segment_id", Text, ForeignKey("segments.id", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),  # in zstd
)
