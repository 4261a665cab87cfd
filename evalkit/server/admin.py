"""What a deployer does from the server's shell, straight on its storage."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection, Table, select, update

from evalkit.domain.errors import Conflict, Invalid
from evalkit.domain.jsontext import Json
from evalkit.server.serve import explained
from evalkit.server.settings import MIN_SECRET_KEY, Settings, key_in, sqlite_url
from evalkit.services import audit, throttle
from evalkit.services.identity import PEOPLE, set_password
from evalkit.services.keys import PURPOSE, Keys
from evalkit.services.users import hash_of_new
from evalkit.storage.backup_files import read_backup, write_backup
from evalkit.storage.blobs import Blobs, flush
from evalkit.storage.copying import Counts, Piece, fill_store, read_store
from evalkit.storage.database import Database, Record
from evalkit.storage.migrate import require_current
from evalkit.storage.tables import all_tables
from evalkit.storage.tables.datasets import fixtures
from evalkit.storage.tables.sessions import packs

SHELL = "(the server's shell)"


def reset_password(settings: Settings, username: str, password: str) -> None:
    password_hash = hash_of_new(password)
    with _opened(settings) as database, database.write(throttle.lock_for(username)) as connection:
        require_current(connection)
        if (user := connection.execute(PEOPLE.filter_by(username=username)).first()) is None:
            raise Invalid(f'there is no user "{username}"; every server has "admin"')
        set_password(connection, user.id, password_hash)
        throttle.forgive(connection, username)
        audit.record(connection, SHELL, "reset_password", {"username": username})


def back_up(settings: Settings, file: Path) -> Json:
    counts = Counts()
    with _opened(settings) as database:
        _require_own(blobs := Blobs(settings.blob_url), database)
        with closing(read_store(database, blobs)) as pieces:
            write_backup(file, counts.of(pieces))
        with database.write() as connection:
            audit.record(connection, SHELL, "backup", {"file": str(file.absolute())})
            keys = len(list(_stored_keys(connection)))
    sizes = {"rows": counts.rows, "blobs": counts.blobs, "bytes": file.stat().st_size}
    return {"file": str(file), **sizes, "stored_keys": keys}


def restore(settings: Settings, file: Path) -> Json:
    return _fill(settings, read_backup(file), "restore")


def move(settings: Settings) -> Json:
    """From the data folder's SQLite and blobs to the database and blob storage that are set."""
    folder = Path(settings.data_dir)
    if settings.database_url.startswith("sqlite"):
        raise Invalid("set EVALKIT_DATABASE_URL to the empty PostgreSQL database to move to")
    old_blobs = (folder / "blobs").as_uri()
    with closing(Database.open(sqlite_url(folder))) as source:
        _require_stopped(source)
        blobs = None if old_blobs == settings.blob_url else Blobs(old_blobs)
        with closing(read_store(source, blobs)) as pieces:
            return _fill(settings, pieces, "move")


def compact(settings: Settings) -> None:
    with _opened(settings) as database:
        _require_stopped(database)
        with database.read() as connection:
            require_current(connection)
        database.compact()


def rotate_key(settings: Settings, new_key: str | None, *, in_settings: bool) -> Json:
    """With no `new_key`, the data folder's own key is replaced by a new one.

    Running it again finishes a rotation that was cut off.
    """
    folder = Path(settings.data_dir)
    file, pending = folder / "secret.key", folder / "secret.key.new"
    in_folder = file.exists() and _holds(file, settings.secret_key)
    if new_key is None and in_settings:
        raise Invalid("the secret key is set in the settings; pipe the new one to --key-stdin")
    if new_key is not None and len(new_key) < MIN_SECRET_KEY:
        raise Invalid(f"the new secret key needs at least {MIN_SECRET_KEY} characters")
    with _opened(settings) as database:
        _require_stopped(database)
        if in_folder:
            new_key = _keep_pending(pending, new_key)
        assert new_key
        with database.write() as connection:
            require_current(connection)
            new = _keys(replace(settings, secret_key=new_key))
            changed = _encrypt_again(connection, _keys(settings), new)
            audit.record(connection, SHELL, "rotate_key", {})
        if in_folder:
            pending.replace(file)
            flush(folder)
        database.scrub()
    return {"stored_keys": changed, "key_file": None if in_settings else str(file)}


def _holds(file: Path, key: str) -> bool:
    with suppress(Invalid):
        return key_in(file) == key
    return False


def _keep_pending(pending: Path, new_key: str | None) -> str:
    """On disk before anything is encrypted with it."""
    if pending.exists() and (earlier := pending.read_text("utf-8")):
        if new_key not in (None, earlier):
            raise Conflict("an earlier rotation was cut off; run it again without --key-stdin")
        return earlier
    new_key = new_key or secrets.token_urlsafe(32)
    pending.touch(mode=0o600)
    pending.write_text(new_key, "utf-8")
    flush(pending)
    flush(pending.parent)
    return new_key


def _encrypt_again(connection: Connection, old: Keys, new: Keys) -> int:
    held = list(_stored_keys(connection))
    for table, row in held:
        if not new.opens(row.api_key):
            owner = f'"{row._asdict().get("name") or row[0]}" in {table.name}'
            this = [column == row._mapping[column] for column in table.primary_key]
            encrypted = new.encrypt(old.decrypt(row.api_key, owner) or "")
            connection.execute(update(table).where(*this).values(api_key=encrypted))
    return len(held)


def _fill(settings: Settings, pieces: Iterator[Piece], action: str) -> Json:
    counts, keys = Counts(), _keys(settings)
    with _opened(settings) as database:
        fill_store(database, Blobs(settings.blob_url), counts.of(pieces), settings.data_dir)
        with database.write() as connection:
            audit.record(connection, SHELL, action, {})
            locked = sum(not keys.opens(row.api_key) for _, row in _stored_keys(connection))
    return {"rows": counts.rows, "blobs": counts.blobs, "unreadable_keys": locked}


@contextmanager
def _opened(settings: Settings) -> Iterator[Database]:
    with (
        explained("the storage", "EVALKIT_DATABASE_URL, EVALKIT_BLOB_URL and the disk"),
        closing(Database.open(settings.database_url)) as database,
    ):
        yield database


def _require_own(blobs: Blobs, database: Database) -> None:
    """Blob storage defaults to an empty folder, which would make a backup that only looks whole."""
    with database.read() as connection:
        require_current(connection)
        named = any(connection.execute(select(t).limit(1)).first() for t in (fixtures, packs))
    if named and not any(next(blobs.under(folder), None) for folder in ("fixtures", "spans")):
        raise Invalid(
            "blob storage holds none of this database's files; give the --data-dir, --config and "
            "EVALKIT_BLOB_URL that the server has"
        )


def _require_stopped(database: Database) -> None:
    if database.is_in_use():
        raise Conflict("the database is in use; stop every evalkit server on it first")


def _keys(settings: Settings) -> Keys:
    return Keys(settings.key_for(PURPOSE))


def _stored_keys(connection: Connection) -> Iterator[tuple[Table, Record]]:
    for table in all_tables():
        if "api_key" in table.c:
            query = select(table).where(table.c.api_key.is_not(None))
            yield from ((table, row) for row in connection.execute(query).all())
