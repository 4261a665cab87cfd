"""`evalkit admin`: like `serve`, these work on the server's storage and need no login."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, group
from evalkit.cli.login import PasswordStdin, read_password
from evalkit.cli.serve import ConfigOption, DataDirOption, require_server_extra
from evalkit.domain.terminal import counted

if TYPE_CHECKING:
    from evalkit.server.settings import Settings

app = group("Back up, restore and repair a server. Run these beside it, with its settings.")


@command(app, "backup", example="evalkit admin backup /backups/evalkit-monday.backup")
def backup(
    file: Annotated[Path, typer.Argument(help="The new file to write.")],
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Write the database and the blobs to one file. The server may go on serving."""
    settings = _settings(config, data_dir)
    from evalkit.server import admin

    done = admin.back_up(settings, file)
    text = f"Wrote {_amounts(done)} to {file} ({done['bytes'] / 1e6:,.2f} MB)."
    if keys := done["stored_keys"]:
        text += f"\nIt omits the secret key, which opens its {counted(keys, 'API key')}. Keep both."
    output.result(done, text)


@command(app, "restore", example="evalkit admin restore monday.backup --data-dir /var/lib/evalkit")
def restore(
    file: Annotated[Path, typer.Argument(help="A backup by this release or an earlier one.")],
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Fill an empty SQLite or PostgreSQL database, and blob storage, from a backup."""
    settings = _settings(config, data_dir, existing=False)
    from evalkit.server import admin

    _report_filled(admin.restore(settings, file), "Restored")


@command(app, "move", example="EVALKIT_DATABASE_URL=postgresql://db/evalkit evalkit admin move")
def move(config: ConfigOption = None, data_dir: DataDirOption = None) -> None:
    """Copy the data folder's SQLite to the empty PostgreSQL database that the settings name.

    Blobs are copied too if EVALKIT_BLOB_URL is set. Stop the server first.
    """
    settings = _settings(config, data_dir, existing=False)
    from evalkit.server import admin

    _report_filled(admin.move(settings), "Copied")


@command(app, "compact", example="evalkit admin compact --data-dir /var/lib/evalkit")
def compact(config: ConfigOption = None, data_dir: DataDirOption = None) -> None:
    """Write the database's files anew, without what was deleted. Stop the server first."""
    settings = _settings(config, data_dir)
    from evalkit.server import admin

    admin.compact(settings)
    output.result({"compacted": True}, "Compacted the database.")


@command(
    app,
    "reset-password",
    example='echo "$PASSWORD" | evalkit admin reset-password admin --password-stdin',
)
def reset_password(
    name: Annotated[str, typer.Argument(help="The username.")] = "admin",
    password_stdin: PasswordStdin = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Set a user's password without logging in, and end their logins."""
    settings = _settings(config, data_dir)
    from evalkit.server import admin

    admin.reset_password(settings, name, read_password(password_stdin, True, "New password"))
    if name == "admin" and settings.admin_password:
        output.note("The next start sets it back to EVALKIT_ADMIN_PASSWORD; change that too.")
    output.result({"username": name}, f"Set the password of {name}, who must log in again.")


@command(app, "rotate-key", example='echo "$NEW_KEY" | evalkit admin rotate-key --key-stdin')
def rotate_key(
    key_stdin: Annotated[
        bool, typer.Option("--key-stdin", help="Read the new key from standard input.")
    ] = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Encrypt the stored API keys under a new secret key. Stop the server first.

    The data folder's own key is replaced there. One that is set in the settings needs --key-stdin.
    """
    settings = _settings(config, data_dir)
    from evalkit.server import admin
    from evalkit.server.config import Config

    new_key = read_password(True).strip() if key_stdin else None
    # A setting overrides the data folder's key, even where it began as a copy of it.
    in_settings = bool(Config(config, {}).text("secret_key"))
    done = admin.rotate_key(settings, new_key, in_settings=in_settings)
    place = done["key_file"]
    then = f"It is in {place}." if place else "Set EVALKIT_SECRET_KEY to it on every server."
    keys = counted(done["stored_keys"], "API key")
    output.result(done, f"Encrypted {keys} under the new secret key. {then}")


def _settings(config: Path | None, data_dir: Path | None, existing: bool = True) -> "Settings":
    require_server_extra()
    from evalkit.server.settings import Settings

    return Settings.load(data_dir, file=config, existing=existing)


def _amounts(done: dict[str, Any]) -> str:
    return f"{counted(done['rows'], 'row')} and {counted(done['blobs'], 'blob')}"


def _report_filled(done: dict[str, Any], verb: str) -> None:
    if keys := done["unreadable_keys"]:
        output.note(
            f"warning: this secret key does not open {counted(keys, 'stored API key')}; set "
            "EVALKIT_SECRET_KEY to the old one, or copy its secret.key into the data folder"
        )
    output.result(done, f"{verb} {_amounts(done)}. Start the server with these settings.")
