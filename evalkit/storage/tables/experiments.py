from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
)

from evalkit.storage.tables import Id, Time, metadata

experiments = Table(
    "experiments",
    metadata,
    Column("id", Text, primary_key=True),
    Column("agent_id", Id, ForeignKey("agents.id"), nullable=False),
    Column("dataset_id", Id, ForeignKey("datasets.id"), nullable=False),
    Column("dataset_version", Integer, nullable=False),
    Column("user_id", Id, ForeignKey("users.id"), nullable=False),
    Column("split", Text, nullable=False),
    Column("narrowing", Text, nullable=False, server_default=""),  # empty if it ran all its split
    Column("cases", Integer, nullable=False),
    Column("repetitions", Integer, nullable=False),
    Column("git_branch", Text),
    Column("setup", LargeBinary, nullable=False),  # the message Setup
    Column("trajectory_source", Text, nullable=False),
    Column("mapping_version", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("stop_reason", Text, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("leased_until", Time, nullable=False),  # past it, a running one is interrupted
    Column("server_task", Text),  # what a gateway is to do; null while a client drives it
    Column("totals", JSON(none_as_null=True)),  # null while runs may still change
    Column("created_at", Time, nullable=False, index=True),
    Column("finished_at", Time),
    Index(None, "agent_id", "created_at"),
    Index(None, "status"),
)

experiment_cases = Table(
    "experiment_cases",
    metadata,
    Column("experiment_id", Text, ForeignKey("experiments.id"), primary_key=True),
    Column("case_id", Text, primary_key=True),
    Column("position", Integer, nullable=False),  # from 0
    Column("version_id", Id, ForeignKey("case_versions.id"), nullable=False, index=True),
    Column("overlay_version_id", Id, ForeignKey("case_versions.id")),
    Column("hash", Text, nullable=False),  # with the overlay applied
    Column("tags", LargeBinary, nullable=False),
)

# Narrow, so that a whole experiment is quick to read. The rest of a run is in `run_contents`.
runs = Table(
    "runs",
    metadata,
    Column("experiment_id", Text, ForeignKey("experiments.id"), primary_key=True),
    Column("slot", Integer, primary_key=True),  # position * repetitions + repetition - 1
    Column("case_id", Text, nullable=False),
    Column("repetition", Integer, nullable=False),
    Column("run_id", Text, nullable=False, index=True),
    Column("case_hash", Text, nullable=False),
    Column("outcome", Text),  # null: not scored yet
    Column("error", Text, nullable=False),
    Column("duration_seconds", Double, nullable=False),
    Column("prompt_tokens", BigInteger),
    Column("completion_tokens", BigInteger),
    Column("cached_tokens", BigInteger),
    Column("cost_usd", Double),
    Column("scores", LargeBinary),
    Column("scored_spans", BigInteger),  # null: no score rests on spans
    Column("started_at", Time),
    Column("failed_tool", Text),  # in a run that did not pass, the last whose call failed
    Column("doubtful_seconds", Double, nullable=False, server_default="0"),
)

run_contents = Table(
    "run_contents",
    metadata,
    Column("experiment_id", Text, ForeignKey("experiments.id"), primary_key=True),
    Column("slot", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),  # the message Run, in zstd
)

# Runs that have been, or are about to be, started on a harness. See the message Start.
starts = Table(
    "starts",
    metadata,
    Column("experiment_id", Text, ForeignKey("experiments.id"), primary_key=True),
    Column("slot", Integer, primary_key=True),
    Column("case_id", Text, nullable=False),
    Column("repetition", Integer, nullable=False),
    Column("key", Text, nullable=False),
    Column("started_at", Time, nullable=False),
    Column("run_id", Text, nullable=False),
    Column("resumed", Boolean, nullable=False),
    Column("stopped", Boolean, nullable=False, server_default=false()),
)

# Runs whose data was deleted for good. Nothing is stored under their ids again.
deleted_runs = Table(
    "deleted_runs",
    metadata,
    Column("experiment_id", Text, ForeignKey("experiments.id"), primary_key=True),
    Column("run_id", Text, primary_key=True),
)

earlier_scores = Table(
    "earlier_scores",
    metadata,
    Column("id", Id, primary_key=True),
    Column("experiment_id", Text, ForeignKey("experiments.id"), nullable=False),
    Column("run_id", Text, nullable=False),
    Column("case_hash", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("scores", LargeBinary, nullable=False),
    Column("replaced_at", Time, nullable=False),
    Index(None, "experiment_id", "run_id"),
)
