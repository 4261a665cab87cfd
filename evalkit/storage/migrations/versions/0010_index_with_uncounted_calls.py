"""the index's sums count the calls without tokens, so it is built again"""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.execute("DELETE FROM segment_parts")
    op.execute("DELETE FROM segments")
