"""Add study revisions, confidence ratings and outcomes. Existing studies and listeners get revision 1."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # A batch operation would recreate SQLite's tables, and dropping them would cascade to the responses.
    for table_name in ("studies", "listeners"):
        op.add_column(table_name, sa.Column("revision", sa.Integer(), nullable=False, server_default="1"))
    op.add_column("answers", sa.Column("confidence", sa.Integer()))
    op.add_column("answers", sa.Column("outcome", sa.JSON()))
    op.create_index("ix_listeners_arrival", "listeners", ["study_id", "arrived_at"])
    op.create_table(
        "revisions",
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("base_number", sa.Integer(), nullable=False),
        sa.Column("design_number", sa.Integer(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("design", sa.JSON()),
        sa.Column("changed_keys", sa.JSON(), nullable=False),
        sa.Column("correction", sa.JSON()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name=op.f("fk_revisions_study_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("study_id", "number", name=op.f("pk_revisions")),
    )
    op.execute(
        "INSERT INTO revisions"
        " (study_id, number, base_number, design_number, folder, settings, design, changed_keys, author,"
        " created_at) SELECT id, 1, 1, 1, folder, settings, design, '[]', '', created_at FROM studies"
    )
