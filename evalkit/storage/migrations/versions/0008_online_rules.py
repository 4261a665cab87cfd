"""online rules"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "rules",
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("evaluators", sa.LargeBinary(), nullable=False),
        sa.Column("sample", sa.Double(), nullable=False),
        sa.Column("daily_cap_usd", sa.Double(), nullable=False),
        sa.Column("settle", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("cursor", sa.BigInteger(), nullable=False),
        sa.Column("lease_key", sa.Text(), nullable=True),
        sa.Column("free_at", sa.BigInteger(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=False),
        sa.Column("spent_day", sa.BigInteger(), nullable=False),
        sa.Column("spent_usd", sa.Double(), nullable=False),
        sa.Column("dearest_usd", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("rules_agent_id_fkey")),
        sa.PrimaryKeyConstraint("agent_id", "name", name=op.f("rules_pkey")),
    )
    with op.batch_alter_table("sessions", schema=None) as batch_op:
        batch_op.add_column(
            sa.Column("grew_at", sa.BigInteger(), server_default="0", nullable=False)
        )
        batch_op.create_index(
            batch_op.f("sessions_agent_id_grew_at_idx"), ["agent_id", "grew_at"], unique=False
        )
