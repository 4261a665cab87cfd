"""Brings a database up to this release's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import Connection

from evalkit.domain.errors import Conflict, Invalid
from evalkit.storage.database import Database


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    """All or nothing, and safe when several servers start together."""
    with database.write("migrations") as connection:
        # Unless SQLAlchemy knows of the transaction, Alembic commits after each migration.
        connection.begin()
        upgrade(connection)


def upgrade(connection: Connection, revision: str = "head") -> None:
    try:
        command.upgrade(alembic_config(connection), revision)
    except CommandError as error:
        raise Conflict(
            f"this database was written by a newer evalkit ({error}); upgrade this server"
        ) from error


def require_current(connection: Connection) -> str:
    """The schema's revision, for work that must not migrate it under a running server."""
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision is None:
        raise Invalid(
            "this database holds no evalkit data; give the --data-dir, --config and "
            "EVALKIT_DATABASE_URL that the server has"
        )
    if revision != ScriptDirectory.from_config(alembic_config(connection)).get_current_head():
        raise Conflict("this database is of another evalkit release; use the one that serves it")
    return revision
