from sqlalchemy import Boolean, Column, ForeignKey, Index, Table, Text

from evalkit.storage.tables import Id, Time, metadata

labels = Table(
    "labels",
    metadata,
    Column("id", Id, primary_key=True),
    Column("experiment_id", Text, ForeignKey("experiments.id", ondelete="CASCADE"), nullable=False),
    Column("run_id", Text, nullable=False),
    Column("evaluator", Text, nullable=False),  # empty: the whole run
    Column("criterion", Text, nullable=False),  # its text, which may be too long for an index
    Column("user_id", Id, ForeignKey("users.id"), nullable=False),
    Column("passed", Boolean, nullable=False),
    Column("note", Text, nullable=False),
    Column("created_at", Time, nullable=False),
    Index(None, "experiment_id", "run_id"),
)
