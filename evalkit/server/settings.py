"""The server's settings: flags, then the environment, then the data folder."""

import hmac
import logging
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from evalkit.domain.errors import Invalid
from evalkit.domain.oauth import OAuthSettings, read_oauth
from evalkit.domain.times import DAY

GRACE_SECONDS = 15
"""How long calls that are under way get to finish when the server stops."""

_MIN_SECRET_KEY = 16


def configure_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")


@dataclass(frozen=True)
class Settings:
    data_dir: str
    host: str
    http_port: int
    grpc_port: int
    login_lifetime: int
    mcp_oauth: OAuthSettings | None
    database_url: str = field(repr=False)
    blob_url: str = field(repr=False)
    secret_key: str = field(repr=False)
    admin_password: str | None = field(repr=False)

    @classmethod
    def load(cls, data_dir: Path, host: str, http_port: int, grpc_port: int) -> "Settings":
        data_dir = data_dir.expanduser().resolve()
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            secret_key = os.environ.get("EVALKIT_SECRET_KEY") or _stored_key(data_dir)
            database_url = os.environ.get("EVALKIT_DATABASE_URL") or _sqlite_url(data_dir)
        except OSError as error:
            raise Invalid(
                f"cannot use the data folder {data_dir}: {error.strerror}; choose another "
                "with --data-dir"
            ) from error
        if len(secret_key) < _MIN_SECRET_KEY:
            raise Invalid(f"EVALKIT_SECRET_KEY needs at least {_MIN_SECRET_KEY} characters")
        return cls(
            data_dir=str(data_dir),
            host=host,
            http_port=http_port,
            grpc_port=grpc_port,
            login_lifetime=_login_lifetime(),
            mcp_oauth=read_oauth(os.environ),
            database_url=database_url,
            blob_url=os.environ.get("EVALKIT_BLOB_URL") or (data_dir / "blobs").as_uri(),
            secret_key=secret_key,
            admin_password=os.environ.get("EVALKIT_ADMIN_PASSWORD") or None,
        )

    def key_for(self, purpose: str) -> bytes:
        """32 bytes derived from the secret key, so that no two purposes share a key."""
        return hmac.digest(self.secret_key.encode(), purpose.encode(), "sha256")

    @property
    def internal_secret(self) -> str:
        return self.key_for("internal calls").hex()

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"


def _stored_key(data_dir: Path) -> str:
    path = data_dir / "secret.key"
    path.touch(mode=0o600)
    if not path.stat().st_size:
        with path.open("w") as file:
            file.write(secrets.token_urlsafe(32))
            file.flush()
            os.fsync(file.fileno())
    return path.read_text().strip()


def _sqlite_url(data_dir: Path) -> str:
    # SQLite gives its other files the same mode. Touching it again would drop a live lock.
    path = data_dir / "evalkit.db"
    if not path.exists():
        path.touch(mode=0o600)
    return "sqlite:///" + str(path).replace("%", "%25").replace("?", "%3F")


def _login_lifetime() -> int:
    text = os.environ.get("EVALKIT_LOGIN_DAYS") or "30"
    try:
        days = float(text)
    except ValueError:
        days = 0
    if not 0 < days <= 3650:
        raise Invalid(f'EVALKIT_LOGIN_DAYS must be a number above 0 and up to 3650, not "{text}"')
    return int(days * DAY)
