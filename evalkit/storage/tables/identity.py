from sqlalchemy import Boolean, Column, ForeignKey, LargeBinary, Table, Text

from evalkit.storage.tables import Id, Time, metadata

users = Table(
    "users",
    metadata,
    Column("id", Id, primary_key=True),
    Column("username", Text, nullable=False, unique=True),
    Column("password_hash", Text, nullable=False),
    Column("admin", Boolean, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("disabled_at", Time),
    Column("service_workspace_id", Id),  # set for the account behind service tokens
)

workspaces = Table(
    "workspaces",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("owner_id", Id, ForeignKey("users.id")),  # null: a shared workspace
    Column("created_at", Time, nullable=False),
)

promotion_links = Table(
    "promotion_links",
    metadata,
    Column("source_id", Id, ForeignKey("workspaces.id"), primary_key=True),
    Column("target_id", Id, ForeignKey("workspaces.id"), nullable=False, unique=True),
)

members = Table(
    "members",
    metadata,
    Column("workspace_id", Id, ForeignKey("workspaces.id"), primary_key=True),
    Column("user_id", Id, ForeignKey("users.id"), primary_key=True),
    Column("role", Text, primary_key=True),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("hash", LargeBinary, nullable=False, unique=True),
    Column("user_id", Id, ForeignKey("users.id"), nullable=False, index=True),
    Column("agent_id", Id, ForeignKey("agents.id")),  # null: a login token
    Column("name", Text, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("expires_at", Time),
)

# Keyed by a hash of the name that was tried, which may be nobody's, or a mistyped password.
login_failures = Table(
    "login_failures",
    metadata,
    Column("name_hash", LargeBinary, primary_key=True),
    Column("forgiven_at", Time, nullable=False, index=True),
)
