"""Datasets, review, fixtures and stored keys"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "login_failures",
        sa.Column("name_hash", sa.LargeBinary(), nullable=False),
        sa.Column("forgiven_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name_hash", name=op.f("login_failures_pkey")),
    )
    with op.batch_alter_table("login_failures", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("login_failures_forgiven_at_idx"), ["forgiven_at"], unique=False
        )

    op.create_table(
        "datasets",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "workspace_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("base_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["base_id"], ["datasets.id"], name=op.f("datasets_base_id_fkey")),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name=op.f("datasets_workspace_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("datasets_pkey")),
        sa.UniqueConstraint("workspace_id", "name", name=op.f("datasets_workspace_id_name_key")),
    )
    op.create_table(
        "fixtures",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column(
            "workspace_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name=op.f("fixtures_workspace_id_fkey")
        ),
        sa.PrimaryKeyConstraint("sha256", "workspace_id", name=op.f("fixtures_pkey")),
    )
    op.create_table(
        "promotion_links",
        sa.Column(
            "source_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column(
            "target_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.ForeignKeyConstraint(
            ["source_id"], ["workspaces.id"], name=op.f("promotion_links_source_id_fkey")
        ),
        sa.ForeignKeyConstraint(
            ["target_id"], ["workspaces.id"], name=op.f("promotion_links_target_id_fkey")
        ),
        sa.PrimaryKeyConstraint("source_id", name=op.f("promotion_links_pkey")),
        sa.UniqueConstraint("target_id", name=op.f("promotion_links_target_id_key")),
    )
    op.create_table(
        "remote_evaluators",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "workspace_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("endpoint", sa.Text(), nullable=False),
        sa.Column("api_key", sa.LargeBinary(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("archived_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name=op.f("remote_evaluators_workspace_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("remote_evaluators_pkey")),
        sa.UniqueConstraint(
            "workspace_id", "name", name=op.f("remote_evaluators_workspace_id_name_key")
        ),
    )
    op.create_table(
        "case_versions",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "dataset_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("case_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("added_in", sa.Integer(), nullable=False),
        sa.Column("ended_in", sa.Integer(), nullable=True),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("timeout", sa.Double(), nullable=True),
        sa.Column("tags", sa.LargeBinary(), nullable=False),
        sa.Column("fixture_keys", sa.LargeBinary(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name=op.f("case_versions_dataset_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("case_versions_pkey")),
        sa.UniqueConstraint(
            "dataset_id",
            "case_id",
            "number",
            name=op.f("case_versions_dataset_id_case_id_number_key"),
        ),
    )
    with op.batch_alter_table("case_versions", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("case_versions_dataset_id_ended_in_case_id_idx"),
            ["dataset_id", "ended_in", "case_id"],
            unique=False,
        )

    op.create_table(
        "comments",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "dataset_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("case_id", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("resolved_by", sa.Text(), nullable=True),
        sa.Column("resolved_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name=op.f("comments_dataset_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("comments_pkey")),
    )
    with op.batch_alter_table("comments", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("comments_dataset_id_case_id_idx"), ["dataset_id", "case_id"], unique=False
        )

    op.create_table(
        "dataset_versions",
        sa.Column(
            "dataset_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("promoted_from", sa.Text(), nullable=True),
        sa.Column("added", sa.Integer(), nullable=False),
        sa.Column("changed", sa.Integer(), nullable=False),
        sa.Column("pruned", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name=op.f("dataset_versions_dataset_id_fkey")
        ),
        sa.ForeignKeyConstraint(
            ["user_id"], ["users.id"], name=op.f("dataset_versions_user_id_fkey")
        ),
        sa.PrimaryKeyConstraint("dataset_id", "version", name=op.f("dataset_versions_pkey")),
    )
    op.create_table(
        "review_events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "dataset_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("case_id", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("username", sa.Text(), nullable=False),
        sa.Column("reviewer", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name=op.f("review_events_dataset_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("review_events_pkey")),
    )
    with op.batch_alter_table("review_events", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("review_events_dataset_id_case_id_hash_id_idx"),
            ["dataset_id", "case_id", "hash", "id"],
            unique=False,
        )

    with op.batch_alter_table("agents", schema=None) as batch_op:
        batch_op.add_column(sa.Column("api_key", sa.LargeBinary(), nullable=True))
