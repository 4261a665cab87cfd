from sqlalchemy import JSON, Column, ForeignKey, Integer, LargeBinary, Table, Text, UniqueConstraint

from evalkit.storage.tables import Id, Time, metadata

agents = Table(
    "agents",
    metadata,
    Column("id", Id, primary_key=True),
    Column("workspace_id", Id, ForeignKey("workspaces.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("trajectory_source", Text, nullable=False),
    Column("harness_url", Text),
    Column("provides", JSON, nullable=False),
    Column("mapping_version", Integer, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("archived_at", Time),
    Column("api_key", LargeBinary),  # encrypted by services/keys.py
    Column("redaction", LargeBinary),  # `Rules` of services/redaction.py; null: there are none
    Column("redaction_salt", Text),
    Column("retention_days", Integer),  # null: app runs are kept for ever
    UniqueConstraint("workspace_id", "name"),
)

mappings = Table(
    "mappings",
    metadata,
    Column("agent_id", Id, ForeignKey("agents.id"), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("document", LargeBinary, nullable=False),
    Column("user_id", Id, ForeignKey("users.id"), nullable=False),
    Column("created_at", Time, nullable=False),
)

remote_evaluators = Table(
    "remote_evaluators",
    metadata,
    Column("id", Id, primary_key=True),
    Column("workspace_id", Id, ForeignKey("workspaces.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("endpoint", Text, nullable=False),
    Column("api_key", LargeBinary),  # encrypted by services/keys.py
    Column("created_at", Time, nullable=False),
    Column("archived_at", Time),
    UniqueConstraint("workspace_id", "name"),
)
