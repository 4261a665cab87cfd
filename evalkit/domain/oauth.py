"""The settings that let an identity provider's tokens read over MCP."""

from collections.abc import Mapping
from typing import TypedDict
from urllib.parse import urlsplit

from evalkit.domain.errors import Invalid
from evalkit.domain.names import suggestion

PREFIX = "EVALKIT_MCP_OAUTH_"
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class OAuthSettings(TypedDict):
    issuer: str
    """Exactly as tokens give it in `iss`."""
    resource: str
    """The public URL of /mcp."""
    audience: str
    jwks_url: str
    """Empty to take it from the issuer's metadata."""
    scopes: list[str]
    """A token needs every one."""
    user_claim: str
    user_domain: str
    """If set, the claim is an address there, and the part before the @ is the username."""


def read_oauth(environment: Mapping[str, str]) -> OAuthSettings | None:
    """From the variables that start with `PREFIX`; None if there are none."""
    given = {k: v.strip() for k, v in environment.items() if k.startswith(PREFIX) and v.strip()}
    if not given:
        return None
    known = [PREFIX + name.upper() for name in OAuthSettings.__annotations__]
    for name in given.keys() - known:
        raise Invalid(f"{name} is not a setting{suggestion(name, known)}")

    def value(name: str, default: str = "") -> str:
        return given.get(PREFIX + name, default)

    for name in ("ISSUER", "RESOURCE", *(["JWKS_URL"] if value("JWKS_URL") else [])):
        if not is_secure(value(name)):
            raise Invalid(f"OAuth for MCP needs {PREFIX}{name} to be an https:// URL")
    if urlsplit(value("RESOURCE"))[2:] != ("/mcp", "", ""):
        raise Invalid(f"{PREFIX}RESOURCE is the URL that clients are given, like https://HOST/mcp")
    return OAuthSettings(
        issuer=value("ISSUER"),
        resource=value("RESOURCE"),
        audience=value("AUDIENCE", value("RESOURCE")),
        jwks_url=value("JWKS_URL"),
        scopes=value("SCOPES").replace(",", " ").split(),
        user_claim=value("USER_CLAIM", "sub"),
        user_domain=value("USER_DOMAIN").removeprefix("@").lower(),
    )


def is_secure(url: str) -> bool:
    """Keys or tokens that crossed a network in the clear could be anyone's."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    schemes = ("https", "http") if parts.hostname in LOOPBACK else ("https",)
    return bool(parts.hostname) and parts.scheme in schemes
