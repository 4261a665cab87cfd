"""Which server the CLI and the SDK talk to, and as whom."""

import math
import os
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from evalkit.domain.errors import Invalid, Unauthenticated


@dataclass(frozen=True)
class Login:
    url: str
    token: str = field(default="", repr=False)


def home() -> Path:
    return Path.home() / ".evalkit"


def config_path() -> Path:
    return home() / "config.toml"


def server_url(text: str) -> str:
    url = text.strip().rstrip("/")
    if not url.startswith(("http://", "https://")):
        raise Invalid(f'"{text}" is not a server URL; write it like https://evalkit.internal')
    return url


def current_login() -> Login:
    """The environment's, else the stored one, which goes only to the server that issued it."""
    url = os.environ.get("EVALKIT_SERVER_URL")
    token = os.environ.get("EVALKIT_TOKEN", "").strip()
    if url and token:
        return Login(server_url(url), token)
    stored = stored_login()
    if stored and (not url or server_url(url) == stored.url):
        return Login(stored.url, token or stored.token)
    raise Unauthenticated(
        f"you are not logged in; run `evalkit login --url {url or 'URL'}`, "
        "or set EVALKIT_SERVER_URL and EVALKIT_TOKEN"
    )


def stored_login() -> Login | None:
    try:
        config = tomllib.loads(config_path().read_text("utf-8-sig"))
        return Login(server_url(str(config["url"])), str(config["token"]))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError) as error:
        raise Invalid(
            f"cannot read {config_path()} ({error}); run `evalkit login --url URL` to replace it"
        ) from error


def store_login(login: Login) -> None:
    """Replace the stored login at once, with a file that only its owner can read."""
    import tomli_w

    home().mkdir(mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=home(), delete=False) as file:
        tomli_w.dump({"url": login.url, "token": login.token}, file)
    Path(file.name).replace(config_path())


def call_timeout() -> float:
    text = os.environ.get("EVALKIT_TIMEOUT") or "120"
    try:
        seconds = float(text)
    except ValueError:
        seconds = 0
    if not 0 < seconds < math.inf:
        raise Invalid(f'EVALKIT_TIMEOUT must be a number of seconds above 0, not "{text}"')
    return seconds
