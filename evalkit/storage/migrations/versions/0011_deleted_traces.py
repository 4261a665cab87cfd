"""deleted traces"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "deleted_traces",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("trace_id", sa.LargeBinary(), nullable=False),
        sa.Column("marks", sa.LargeBinary(), nullable=True),
        sa.Column("deleted_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("deleted_traces_pkey")),
    )
    with op.batch_alter_table("deleted_traces", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("deleted_traces_agent_id_idx"), ["agent_id"], unique=False)
        batch_op.create_index(
            batch_op.f("deleted_traces_deleted_at_idx"), ["deleted_at"], unique=False
        )
        batch_op.create_index(batch_op.f("deleted_traces_trace_id_idx"), ["trace_id"], unique=False)
