from sqlalchemy import Boolean, Column, ForeignKey, Integer, LargeBinary, Table, Text

from evalkit.storage.tables import Id, Time, metadata

default_judge = Table(
    "default_judge",
    metadata,
    # Always 1, so that there is at most one row.
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("model", Text, nullable=False),
    Column("base_url", Text, nullable=False),
    Column("effort", Text),
)

llm_providers = Table(
    "llm_providers",
    metadata,
    Column("base_url", Text, primary_key=True),
    Column("api_key", LargeBinary),
    Column("updated_at", Time, nullable=False),
)

verdicts = Table(
    "verdicts",
    metadata,
    Column("agent_id", Id, ForeignKey("agents.id"), primary_key=True),
    # Server runs trust only their own verdicts, never one that a client sent.
    Column("by_server", Boolean, primary_key=True),
    Column("key", Text, primary_key=True),
    # A reason may quote the run, so it goes when the run does.
    Column("run_id", Text, nullable=False),
    Column("passed", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
    Column("created_at", Time, nullable=False),
)
