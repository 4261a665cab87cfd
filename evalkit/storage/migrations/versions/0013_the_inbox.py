"""the inbox"""

import sqlalchemy as sa
from alembic import op

from evalkit.storage.database import skip_compression

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "inbox",
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("spans", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("agent_id", "key", name=op.f("inbox_pkey")),
    )
    skip_compression(op.get_bind(), "inbox", "spans")
