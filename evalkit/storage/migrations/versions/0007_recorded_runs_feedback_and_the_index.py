"""recorded runs, feedback, online scores and the index of runs"""

import sqlalchemy as sa
from alembic import op

from evalkit.storage.database import skip_compression

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "recorded_runs",
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("experiment_id", sa.Text(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("facts", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "agent_id", name=op.f("recorded_runs_pkey")),
    )
    with op.batch_alter_table("recorded_runs", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("recorded_runs_agent_id_started_at_idx"),
            ["agent_id", "started_at"],
            unique=False,
        )

    op.create_table(
        "segments",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("until", sa.BigInteger(), nullable=False),
        sa.Column("runs", sa.Integer(), nullable=True),
        sa.Column("begun_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("segments_pkey")),
    )
    with op.batch_alter_table("segments", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("segments_agent_id_until_idx"), ["agent_id", "until"], unique=False
        )

    op.create_table(
        "segment_parts",
        sa.Column("segment_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["segment_id"],
            ["segments.id"],
            name=op.f("segment_parts_segment_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("segment_id", "name", name=op.f("segment_parts_pkey")),
    )
    op.create_table(
        "feedback",
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("rating", sa.Double(), nullable=True),
        sa.Column("comment", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("feedback_agent_id_fkey")),
        sa.PrimaryKeyConstraint(
            "session_id", "agent_id", "user", "key", name=op.f("feedback_pkey")
        ),
    )
    op.create_table(
        "online_scores",
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("spans", sa.BigInteger(), nullable=False),
        sa.Column("scored_at", sa.BigInteger(), nullable=False),
        sa.Column("scores", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_id"], ["agents.id"], name=op.f("online_scores_agent_id_fkey")
        ),
        sa.PrimaryKeyConstraint("session_id", "agent_id", "rule", name=op.f("online_scores_pkey")),
    )
    with op.batch_alter_table("session_claims", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("session_claims_run_id_agent_id_idx"), ["run_id", "agent_id"], unique=False
        )
    op.create_index(
        op.f("online_scores_agent_id_rule_outcome_idx"),
        "online_scores",
        ["agent_id", "rule", "outcome"],
    )
    skip_compression(op.get_bind(), "segment_parts", "content")
