"""Spans, sessions and prices"""

import sqlalchemy as sa
from alembic import op

from evalkit.storage.database import skip_compression

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "backlog",
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("is_session", sa.Boolean(), nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("agent_id", "is_session", "key", name=op.f("backlog_pkey")),
    )
    op.create_table(
        "chunks",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("trace_id", sa.LargeBinary(), nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("spans", sa.LargeBinary(), nullable=True),
        sa.Column("logs", sa.LargeBinary(), nullable=True),
        sa.Column("moved", sa.LargeBinary(), nullable=True),
        sa.Column("moved_bytes", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("chunks_pkey")),
    )
    skip_compression(op.get_bind(), "chunks", "digest", "spans", "logs")
    with op.batch_alter_table("chunks", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("chunks_trace_id_idx"), ["trace_id"], unique=False)
        batch_op.create_index(
            batch_op.f("chunks_agent_id_trace_id_idx"), ["agent_id", "trace_id"], unique=False
        )

    op.create_table(
        "packs",
        sa.Column("name", sa.LargeBinary(), nullable=False),
        sa.Column("first_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("last_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("emptied_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("name", name=op.f("packs_pkey")),
    )
    op.create_index(op.f("packs_last_id_idx"), "packs", ["last_id"])

    op.create_table(
        "prices",
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("input", sa.Double(), nullable=False),
        sa.Column("output", sa.Double(), nullable=False),
        sa.Column("cached_input", sa.Double(), nullable=True),
        sa.Column("cache_write", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("model", name=op.f("prices_pkey")),
    )
    op.create_table(
        "refusals",
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("last_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("agent_id", "cause", name=op.f("refusals_pkey")),
    )
    op.create_table(
        "rereads",
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("mapping_version", sa.Integer(), nullable=False),
        sa.Column("edition", sa.Text(), nullable=False),
        sa.Column("cursor", sa.LargeBinary(), nullable=True),
        sa.Column("traces_done", sa.BigInteger(), nullable=False),
        sa.Column("traces_total", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("agent_id", name=op.f("rereads_pkey")),
    )
    op.create_table(
        "sessions",
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.BigInteger(), nullable=False),
        sa.Column("failed", sa.Boolean(), nullable=False),
        sa.Column("spans", sa.BigInteger(), nullable=False),
        sa.Column("llm_calls", sa.BigInteger(), nullable=False),
        sa.Column("tool_calls", sa.BigInteger(), nullable=False),
        sa.Column("tool_errors", sa.BigInteger(), nullable=False),
        sa.Column("prompt_tokens", sa.BigInteger(), nullable=True),
        sa.Column("completion_tokens", sa.BigInteger(), nullable=True),
        sa.Column("cached_tokens", sa.BigInteger(), nullable=True),
        sa.Column("cost_usd", sa.Double(), nullable=True),
        sa.Column("user", sa.Text(), nullable=True),
        sa.Column("breakdown", sa.LargeBinary(), nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("session_id", "agent_id", name=op.f("sessions_pkey")),
    )
    with op.batch_alter_table("sessions", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("sessions_agent_id_started_at_idx"), ["agent_id", "started_at"], unique=False
        )

    op.create_table(
        "traces",
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("trace_id", sa.LargeBinary(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("spans", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.BigInteger(), nullable=False),
        sa.Column("bare", sa.Boolean(), nullable=False),
        sa.Column("calls", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("trace_id", "agent_id", "session_id", name=op.f("traces_pkey")),
    )
    with op.batch_alter_table("traces", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("traces_session_id_agent_id_idx"), ["session_id", "agent_id"], unique=False
        )
        batch_op.create_index(
            batch_op.f("traces_bare_agent_id_ended_at_started_at_idx"),
            ["bare", "agent_id", "ended_at", "started_at"],
            unique=False,
        )
