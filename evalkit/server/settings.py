"""The server's settings, checked. docs/user/configuration.md describes each."""

import hmac
import os
import re
import secrets
import socket
import ssl
from dataclasses import dataclass, field, replace
from pathlib import Path

from evalkit.domain.defaults import GRPC_PORT, HTTP_PORT
from evalkit.domain.errors import Invalid
from evalkit.domain.oauth import OAuthSettings, read_oauth
from evalkit.domain.times import DAY
from evalkit.server.config import Config

GRACE_SECONDS = 15
"""How long calls that are under way get to finish when the server stops."""

PARTS = GATEWAY, SERVICES, COLLECTOR = "gateway", "services", "collector"

_SERVICES_PORT, _COLLECTOR_PORT = 4319, 4320
MIN_SECRET_KEY = 16
_SQLITE_FILE = "evalkit.db"
_HOST = r"([\w.-]+|\[[0-9a-fA-F:]+\])"


@dataclass(frozen=True)
class Settings:
    """Plain JSON values, so that they can be handed to the collector's process."""

    data_dir: str
    host: str
    http_port: int
    grpc_port: int
    public_url: str
    cert_file: str
    key_file: str
    login_lifetime: int
    mcp_oauth: OAuthSettings | None
    parts: list[str]
    services_port: int
    collector_port: int
    services: list[str]
    collectors: list[str]
    agent_spans_per_second: float
    move_spans_after: float
    """In seconds. For this and the one before, 0 is off."""
    monitoring_host: str
    monitoring_port: int | None
    log_format: str
    log_level: str
    database_url: str = field(repr=False)
    blob_url: str = field(repr=False)
    secret_key: str = field(repr=False)
    admin_password: str | None = field(repr=False)

    @classmethod
    def load(
        cls,
        data_dir: Path | None = None,
        host: str | None = None,
        http_port: int | None = None,
        grpc_port: int | None = None,
        *,
        only: list[str] | None = None,
        file: Path | None = None,
        existing: bool = False,
    ) -> "Settings":
        """A data folder is made where there is none, unless an `existing` one is wanted."""
        flags = {"data_dir": data_dir, "host": host, "http_port": http_port, "grpc_port": grpc_port}
        config = Config(file, flags | {"only": only})
        parts = _parts(config)
        folder = Path(config.path("data_dir", "~/.evalkit/data")).resolve()
        if existing and not (config.text("database_url") or (folder / _SQLITE_FILE).exists()):
            raise Invalid(
                f"{folder} holds no evalkit data; give the --data-dir, --config and "
                "EVALKIT_DATABASE_URL that the server has"
            )
        secret_key, database_url = _key_and_database(config, folder, parts)
        cert_file, key_file = _certificate(config)
        monitored = config.text("monitoring.port")
        return cls(
            data_dir=str(folder),
            host=config.text("host", "127.0.0.1"),
            http_port=config.port("http_port", HTTP_PORT),
            grpc_port=config.port("grpc_port", GRPC_PORT),
            public_url=_public_url(config),
            cert_file=cert_file,
            key_file=key_file,
            login_lifetime=int(config.number("login_days", 30, most=3650) * DAY),
            mcp_oauth=read_oauth(config.as_environment()),
            parts=parts,
            services_port=config.port("internal.services_port", _SERVICES_PORT),
            collector_port=config.port("internal.collector_port", _COLLECTOR_PORT),
            services=_addresses(config, "internal.services", _SERVICES_PORT),
            collectors=_addresses(config, "internal.collectors", _COLLECTOR_PORT),
            agent_spans_per_second=config.number("ingest.agent_spans_per_second", 0, most=10**9),
            move_spans_after=_move_delay(config, database_url),
            monitoring_host=config.text("monitoring.host", "127.0.0.1"),
            monitoring_port=config.port("monitoring.port", 0) if monitored else None,
            log_format=config.choice("log.format", "text", "json"),
            log_level=config.choice("log.level", "warning", "info", "error"),
            database_url=database_url,
            blob_url=config.text("blob_url", (folder / "blobs").as_uri()),
            secret_key=secret_key,
            admin_password=config.text("admin_password") or None,
        )

    def key_for(self, purpose: str) -> bytes:
        """32 bytes derived from the secret key, so that no two purposes share a key."""
        return hmac.digest(self.secret_key.encode(), purpose.encode(), "sha256")

    @property
    def internal_secret(self) -> str:
        return self.key_for("internal calls").hex()

    @property
    def split(self) -> bool:
        """Whether some parts run elsewhere."""
        return len(self.parts) < len(PARTS)

    @property
    def origin(self) -> str:
        """Where other machines reach the HTTP port."""
        host = socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host
        return self.public_url or replace(self, host=host).url(self.http_port)

    def address(self, port: int) -> str:
        return address(self.host, port)

    def url(self, port: int) -> str:
        return f"{'https' if self.cert_file else 'http'}://{self.address(port)}"


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _parts(config: Config) -> list[str]:
    chosen = config.items("only") or PARTS
    for name in chosen:
        if name not in PARTS:
            config.refuse("only", f'takes {", ".join(PARTS)}, not "{name}"')
    parts = [part for part in PARTS if part in chosen]
    if len(parts) == len(PARTS):
        return parts
    # Left to their defaults, each replica would quietly keep data and a key of its own.
    config.require("secret_key", "parts that run apart must share a secret key")
    if parts != [GATEWAY]:
        config.require("database_url", "parts that run apart must share a database")
        config.require("blob_url", "parts that run apart must share blob storage")
    if SERVICES in parts and GATEWAY not in parts:
        config.require("public_url", "services that run apart must be told the URL for their links")
    for part, key in ((SERVICES, "internal.services"), (COLLECTOR, "internal.collectors")):
        if GATEWAY in parts and part not in parts:
            config.require(key, f"this gateway must be told where to find the {part}")
    return parts


def _key_and_database(config: Config, folder: Path, parts: list[str]) -> tuple[str, str]:
    secret_key, database_url = config.text("secret_key"), config.text("database_url")
    if secret_key and len(secret_key) < MIN_SECRET_KEY:
        config.refuse("secret_key", f"needs at least {MIN_SECRET_KEY} characters")
    if parts == [GATEWAY]:
        return secret_key, ""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return secret_key or _stored_key(folder), database_url or sqlite_url(folder)
    except OSError as error:
        raise Invalid(
            f"cannot use the data folder {folder}: {error.strerror}; choose another with --data-dir"
        ) from error


def _stored_key(data_dir: Path) -> str:
    path = data_dir / "secret.key"
    path.touch(mode=0o600)
    if not path.stat().st_size:
        with path.open("w") as file:
            file.write(secrets.token_urlsafe(32))
            file.flush()
            os.fsync(file.fileno())
    return key_in(path)


def key_in(path: Path) -> str:
    """A guess at a damaged key would shut everyone out of what the real one encrypted."""
    key = path.read_bytes().decode("utf-8-sig", "replace").strip()
    if "\0" in key or "\ufffd" in key:
        raise Invalid(
            f"{path} is damaged or not UTF-8 text; restore it from your copy, "
            "or save it again with the UTF-8 encoding"
        )
    if len(key) < MIN_SECRET_KEY:
        raise Invalid(f"the secret key in {path} needs at least {MIN_SECRET_KEY} characters")
    return key


def sqlite_url(data_dir: Path) -> str:
    # SQLite gives its other files the same mode. Touching it again would drop a live lock.
    path = data_dir / _SQLITE_FILE
    if not path.exists():
        path.touch(mode=0o600)
    return "sqlite:///" + str(path).replace("%", "%25").replace("?", "%3F")


def _move_delay(config: Config, database_url: str) -> float:
    delay = config.number("ingest.move_spans_after_seconds", 0, most=3600)
    if delay and database_url.startswith("sqlite"):
        config.refuse("ingest.move_spans_after_seconds", "needs PostgreSQL as the database")
    return delay


def _public_url(config: Config) -> str:
    url = config.text("public_url").strip().rstrip("/")
    if url and not re.fullmatch(rf"https?://{_HOST}(:\d{{1,5}})?", url, re.ASCII):
        config.refuse("public_url", "must look like https://evalkit.internal, with no path")
    return url


def _addresses(config: Config, key: str, port: int) -> list[str]:
    found = []
    for item in config.items(key):
        if not (match := re.fullmatch(rf"{_HOST}(:\d{{1,5}})?", item)):
            config.refuse(key, f'takes addresses like 10.0.0.5:{port}, not "{item}"')
        found.append(item if match[2] else f"{item}:{port}")
    return found


def _certificate(config: Config) -> tuple[str, str]:
    cert_file, key_file = config.path("tls.cert_file"), config.path("tls.key_file")
    if not (cert_file or key_file):
        return "", ""
    for key in ("tls.cert_file", "tls.key_file"):
        config.require(key, "TLS needs both a certificate and its key")
        try:
            Path(config.path(key)).read_bytes()
        except OSError as error:
            config.refuse(key, f"names {error.filename}, which cannot be read: {error.strerror}")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert_file, key_file, password="")
    except ssl.SSLError as error:
        mend = "must be a PEM certificate, and the key file its key with no password"
        config.refuse("tls.cert_file", f"{mend} ({error.reason or 'not readable as PEM'})")
    return cert_file, key_file
