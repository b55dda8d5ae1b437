"""Table definitions, and the migration of a database to them.

Columns whose names end in `_at` hold Unix time in seconds. Every change to a table needs a new revision in
`migrations/versions` and an entry in `REVISIONS`.
"""

from pathlib import Path

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Connection,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    inspect,
    select,
    text,
)
from sqlalchemy.exc import DBAPIError

from babblelab.app.database.connections import Database, acquire_advisory_lock
from babblelab.stimuli.errors import InputError

# Oldest first. Listed here so that opening an up-to-date database does not import Alembic.
REVISIONS = ("0001", "0002")

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
    }
)

installation = Table("installation", metadata, Column("key_check", Text, primary_key=True))

studies = Table(
    "studies",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("folder", Text, nullable=False),  # name of the directory that holds the stimuli
    Column("family", Text, nullable=False),  # identifier common to linked studies
    Column("state", Text, nullable=False),  # open, paused or closed
    Column("places", Integer, nullable=False),  # listener quota, summed over groups
    Column("settings", JSON, nullable=False),
    Column("design", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revision", Integer, nullable=False, server_default="1"),  # the number of the current one
    sqlite_autoincrement=True,  # web workers cache studies by id, so ids must not be reused
)

# Every version of a study, including the current one. Rows are never modified, so they can be cached.
revisions = Table(
    "revisions",
    metadata,
    Column("study_id", ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("base_number", Integer, nullable=False),  # the latest revision that invalidated earlier sessions
    Column("design_number", Integer, nullable=False),  # the revision whose `design` column applies
    Column("folder", Text, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("design", JSON),
    Column("changed_keys", JSON, nullable=False),
    Column("correction", JSON),  # the fields of a `TargetCorrection`
    Column("author", Text, nullable=False),  # an account name, or empty
    Column("created_at", Double, nullable=False),
)

listeners = Table(
    "listeners",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("study_id", ForeignKey("studies.id", ondelete="CASCADE"), nullable=False),
    Column("code", Text, nullable=False, unique=True),  # the pseudonym in exports
    Column("kind", Text, nullable=False),  # human, preview or simulated
    Column("person", Text, nullable=False),  # keyed hash of the identity; remains after deletion
    Column("recruiter_id", Text),
    Column("recruiter_details", JSON),
    Column("seed", Text),
    Column("status", Text, nullable=False),
    Column("step", Text, nullable=False),
    Column("position", Integer, nullable=False, default=0),
    Column("plays", Integer, nullable=False, default=0),
    Column("tab", Integer, nullable=False, default=0),  # only the latest browser tab may respond
    Column("other_browsers", Integer, nullable=False, default=0),
    Column("group", Integer),
    Column("slot", Integer),  # index of the quota slot, which selects a subset of the group's stimuli
    Column("holds_place", Boolean, nullable=False, default=False),
    Column("plan", JSON),  # step -> item indices in presentation order
    Column("questionnaire", JSON),
    Column("screens", JSON),  # headphone screen attempt -> count of correct responses
    Column("flags", JSON),
    Column("decision", Text),  # keep or exclude
    Column("reason", Text),
    Column("arrived_at", Double),
    Column("consented_at", Double),
    Column("seen_at", Double),
    Column("ended_at", Double),
    Column("revision", Integer, nullable=False, server_default="1"),  # the one that the listener saw
    UniqueConstraint("person", "study_id"),
    Index("ix_listeners_arrival", "study_id", "arrived_at"),
    Index("ix_listeners_study", "study_id", "kind"),
)


def _build_listener_id_column() -> Column:
    return Column("listener_id", ForeignKey("listeners.id", ondelete="CASCADE"), primary_key=True)


answers = Table(
    "answers",
    metadata,
    _build_listener_id_column(),
    Column("step", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("item", Integer),  # item index in the design; NULL in a headphone screen
    Column("response", Text, nullable=False),
    Column("unintelligible", Boolean, nullable=False),
    Column("plays", Integer, nullable=False),
    Column("onset_ms", Double),  # the four `_ms` columns use the clock of the listener's page
    Column("offset_ms", Double),
    Column("first_key_ms", Double),
    Column("submit_ms", Double),
    Column("pasted", Boolean, nullable=False),
    Column("left_page", Boolean, nullable=False),
    Column("answered_at", Double, nullable=False),
    Column("confidence", Integer),  # from 1; NULL unless the study asks for it
    Column("outcome", JSON(none_as_null=True)),  # the result of `Task.compute_outcome`
    sqlite_with_rowid=False,
)

recordings = Table(
    "recordings", metadata, _build_listener_id_column(), Column("wav", LargeBinary, nullable=False)
)

accounts = Table(
    "accounts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("password_hash", Text, nullable=False),
    Column("session_key", Text, nullable=False, unique=True),  # rotated to invalidate all sessions
)

login_attempts = Table(
    "login_attempts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("bucket", Text, nullable=False),
    Column("attempted_at", Double, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("study_id", ForeignKey("studies.id", ondelete="CASCADE")),
    Column("task", Text, nullable=False),
    Column("options", JSON, nullable=False),
    Column("state", Text, nullable=False),  # queued, running, done or failed
    Column("result", Text),  # a path in the job's directory, a study name, or an error message
    Column("created_at", Double, nullable=False),
)


def prepare_database(database: Database, key_check: str, key_path: Path) -> None:
    """Migrate `database`, and verify that it was created with the key at `key_path`.

    `key_check` is a signature made with that key. A new database stores it; an existing one must match it.
    """
    key_check_query = select(installation.c.key_check)
    try:
        migrate_database(database)
        with database.open_connection() as connection:
            stored_key_check = connection.scalar(key_check_query)
        if stored_key_check is None:
            with database.begin_transaction() as connection:
                acquire_advisory_lock(connection, "schema")
                if (stored_key_check := connection.scalar(key_check_query)) is None:
                    connection.execute(installation.insert().values(key_check=key_check))
                    stored_key_check = key_check
    except DBAPIError as error:
        raise InputError(f"The database cannot be opened: {error.orig}") from None
    if stored_key_check != key_check:
        raise InputError(
            f"{key_path} is not the key that this database was created with, so returning listeners would "
            "not be recognised. Set BABBLELAB_HOME to the database's data directory, or restore its "
            "secret.key."
        )


def migrate_database(database: Database) -> None:
    """Apply all pending migrations in one transaction."""
    with database.open_connection() as connection:
        revision = _read_revision(connection)
    if revision == REVISIONS[-1]:
        return
    if revision not in (None, *REVISIONS):
        raise InputError(
            f"The database has schema revision {revision}, from a newer babblelab. Upgrade babblelab."
        )
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with database.begin_transaction() as connection:
        acquire_advisory_lock(connection, "schema")
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def _read_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))
