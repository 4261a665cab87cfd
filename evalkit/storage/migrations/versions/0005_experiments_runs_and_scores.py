"""experiments, runs and scores"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "experiments",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "dataset_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("dataset_version", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("split", sa.Text(), nullable=False),
        sa.Column("cases", sa.Integer(), nullable=False),
        sa.Column("repetitions", sa.Integer(), nullable=False),
        sa.Column("git_branch", sa.Text(), nullable=True),
        sa.Column("setup", sa.LargeBinary(), nullable=False),
        sa.Column("trajectory_source", sa.Text(), nullable=False),
        sa.Column("mapping_version", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("stop_reason", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("leased_until", sa.BigInteger(), nullable=False),
        sa.Column("server_task", sa.Text(), nullable=True),
        sa.Column("totals", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("finished_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_id"], ["agents.id"], name=op.f("experiments_agent_id_fkey")
        ),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name=op.f("experiments_dataset_id_fkey")
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("experiments_user_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("experiments_pkey")),
    )
    op.create_table(
        "starts",
        sa.Column("experiment_id", sa.Text(), nullable=False),
        sa.Column("slot", sa.Integer(), nullable=False),
        sa.Column("case_id", sa.Text(), nullable=False),
        sa.Column("repetition", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("resumed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], name=op.f("starts_experiment_id_fkey")
        ),
        sa.PrimaryKeyConstraint("experiment_id", "slot", name=op.f("starts_pkey")),
    )
    with op.batch_alter_table("experiments", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("experiments_status_idx"), ["status"], unique=False)
        batch_op.create_index(
            batch_op.f("experiments_agent_id_created_at_idx"),
            ["agent_id", "created_at"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("experiments_created_at_idx"), ["created_at"], unique=False
        )

    op.create_table(
        "earlier_scores",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("experiment_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("case_hash", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("scores", sa.LargeBinary(), nullable=False),
        sa.Column("replaced_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], name=op.f("earlier_scores_experiment_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("earlier_scores_pkey")),
    )
    with op.batch_alter_table("earlier_scores", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("earlier_scores_experiment_id_run_id_idx"),
            ["experiment_id", "run_id"],
            unique=False,
        )

    op.create_table(
        "experiment_cases",
        sa.Column("experiment_id", sa.Text(), nullable=False),
        sa.Column("case_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column(
            "version_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column(
            "overlay_version_id",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            nullable=True,
        ),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("tags", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], name=op.f("experiment_cases_experiment_id_fkey")
        ),
        sa.ForeignKeyConstraint(
            ["overlay_version_id"],
            ["case_versions.id"],
            name=op.f("experiment_cases_overlay_version_id_fkey"),
        ),
        sa.ForeignKeyConstraint(
            ["version_id"], ["case_versions.id"], name=op.f("experiment_cases_version_id_fkey")
        ),
        sa.PrimaryKeyConstraint("experiment_id", "case_id", name=op.f("experiment_cases_pkey")),
    )
    with op.batch_alter_table("experiment_cases", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("experiment_cases_version_id_idx"), ["version_id"], unique=False
        )

    op.create_table(
        "deleted_runs",
        sa.Column("experiment_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], name=op.f("deleted_runs_experiment_id_fkey")
        ),
        sa.PrimaryKeyConstraint("experiment_id", "run_id", name=op.f("deleted_runs_pkey")),
    )
    op.create_table(
        "run_contents",
        sa.Column("experiment_id", sa.Text(), nullable=False),
        sa.Column("slot", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], name=op.f("run_contents_experiment_id_fkey")
        ),
        sa.PrimaryKeyConstraint("experiment_id", "slot", name=op.f("run_contents_pkey")),
    )
    op.create_table(
        "runs",
        sa.Column("experiment_id", sa.Text(), nullable=False),
        sa.Column("slot", sa.Integer(), nullable=False),
        sa.Column("case_id", sa.Text(), nullable=False),
        sa.Column("repetition", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("case_hash", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("duration_seconds", sa.Double(), nullable=False),
        sa.Column("prompt_tokens", sa.BigInteger(), nullable=True),
        sa.Column("completion_tokens", sa.BigInteger(), nullable=True),
        sa.Column("cached_tokens", sa.BigInteger(), nullable=True),
        sa.Column("cost_usd", sa.Double(), nullable=True),
        sa.Column("scores", sa.LargeBinary(), nullable=True),
        sa.Column("scored_spans", sa.BigInteger(), nullable=True),
        sa.Column("started_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], name=op.f("runs_experiment_id_fkey")
        ),
        sa.PrimaryKeyConstraint("experiment_id", "slot", name=op.f("runs_pkey")),
    )
    with op.batch_alter_table("runs", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("runs_run_id_idx"), ["run_id"], unique=False)

    with op.batch_alter_table("session_claims", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("session_claims_experiment_id_idx"), ["experiment_id"], unique=False
        )
