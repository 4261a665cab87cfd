from sqlalchemy import Column, ForeignKey, Index, Table, Text

from evalkit.storage.tables import Id, metadata

# A claimed session is an eval run. The key keeps two runs from claiming one session, and a claim
# may come before the session's spans.
session_claims = Table(
    "session_claims",
    metadata,
    Column("session_id", Text, primary_key=True),
    Column("agent_id", Id, ForeignKey("agents.id"), primary_key=True),
    # Null for a dry run or a harness check, which is never listed.
    Column("experiment_id", Text, index=True),
    Column("run_id", Text, nullable=False),
    Index(None, "run_id", "agent_id"),
)
