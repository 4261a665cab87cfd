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
    UniqueConstraint,
)

from evalkit.storage.tables import Id, Time, metadata

datasets = Table(
    "datasets",
    metadata,
    Column("id", Id, primary_key=True),
    Column("workspace_id", Id, ForeignKey("workspaces.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("description", Text, nullable=False),
    Column("base_id", Id, ForeignKey("datasets.id")),  # set for an overlay
    Column("version", Integer, nullable=False),  # 0 until it first holds a case
    Column("created_at", Time, nullable=False),
    UniqueConstraint("workspace_id", "name"),
)

# The changelog: a row for each sync or promotion that changed a dataset's cases.
dataset_versions = Table(
    "dataset_versions",
    metadata,
    Column("dataset_id", Id, ForeignKey("datasets.id"), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("user_id", Id, ForeignKey("users.id"), nullable=False),
    Column("actor", Text, nullable=False),
    Column("promoted_from", Text),
    Column("added", Integer, nullable=False),
    Column("changed", Integer, nullable=False),
    Column("pruned", Integer, nullable=False),
    Column("created_at", Time, nullable=False),
)

# Never deleted, and only `ended_in` is ever updated, so an experiment pins a version by its id.
case_versions = Table(
    "case_versions",
    metadata,
    Column("id", Id, primary_key=True),
    Column("dataset_id", Id, ForeignKey("datasets.id"), nullable=False),
    Column("case_id", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("added_in", Integer, nullable=False),  # the dataset's version
    Column("ended_in", Integer),  # null: this is the case's current version
    Column("hash", Text, nullable=False),
    Column("timeout", Double),
    Column("tags", LargeBinary, nullable=False),
    Column("fixture_keys", LargeBinary, nullable=False),
    Column("content", LargeBinary, nullable=False),
    UniqueConstraint("dataset_id", "case_id", "number"),
    Index(None, "dataset_id", "ended_in", "case_id"),
)

review_events = Table(
    "review_events",
    metadata,
    Column("id", Id, primary_key=True),
    Column("dataset_id", Id, ForeignKey("datasets.id"), nullable=False),
    Column("case_id", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("origin", Text, nullable=False),  # "decision", "carry_over" or "promotion"
    Column("username", Text, nullable=False),
    Column("reviewer", Text),  # whom a request is for; null: any reviewer
    Column("note", Text, nullable=False),
    Column("created_at", Time, nullable=False),
    Index(None, "dataset_id", "case_id", "hash", "id"),
)

comments = Table(
    "comments",
    metadata,
    Column("id", Id, primary_key=True),
    Column("dataset_id", Id, ForeignKey("datasets.id"), nullable=False),
    Column("case_id", Text, nullable=False),
    Column("version", Integer, nullable=False),  # the case's, when it was written
    Column("author", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("resolved_by", Text),
    Column("resolved_at", Time),
    Index(None, "dataset_id", "case_id"),
)

# Whoever may read one of these workspaces' cases may read the bytes. An upload adds the
# uploader's personal workspace, and a sync the dataset's.
fixtures = Table(
    "fixtures",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("workspace_id", Id, ForeignKey("workspaces.id"), primary_key=True),
    Column("size", BigInteger, nullable=False),
)
