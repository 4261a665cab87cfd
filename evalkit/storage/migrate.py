"""Brings a database up to this release's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from evalkit.domain.errors import Conflict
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
        try:
            command.upgrade(alembic_config(connection), "head")
        except CommandError as error:
            raise Conflict(
                f"this database was written by a newer evalkit ({error}); upgrade this server"
            ) from error
