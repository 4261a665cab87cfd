"""From an identity provider's access token to a user. The token goes no further than here."""

import asyncio
import logging
import time
from contextlib import suppress
from urllib.parse import urlsplit

import httpx
import jwt

from evalkit.domain.errors import Forbidden, Unauthenticated, Unavailable
from evalkit.domain.jsontext import Json
from evalkit.domain.names import is_name
from evalkit.domain.oauth import PREFIX, OAuthSettings, is_secure
from evalkit.domain.times import SECOND
from evalkit.gateway.mcp.reader import Reader
from evalkit.gateway.mcp.route import MissingScope
from evalkit.rpc.channel import Services
from evalkit.rpc.v1 import identity_pb2 as pb

log = logging.getLogger(__name__)

# No HMAC: a published key would then be enough to sign with.
_ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_ALGORITHMS.append("EdDSA")
_CLOCK_SKEW_SECONDS = 30
_FETCH_SECONDS = 10
_LEND = pb.DESCRIPTOR.services_by_name["IdentityService"].methods_by_name["LendLogin"]


class OAuth:
    def __init__(self, settings: OAuthSettings) -> None:
        self._settings = settings
        self._keys: jwt.PyJWKClient | None = None
        self._logins: dict[str, pb.LoginResponse] = {}
        # A provider that hangs then holds one thread, and not all of them.
        self._verifying = asyncio.Lock()

    async def login_token(self, services: Services, access_token: str) -> str:
        """A brief login of the token's user. It must never leave this process."""
        async with self._verifying:
            claims = await asyncio.to_thread(self._claims, access_token)
        self._check_scopes(claims)
        username = self._username(claims)
        login = self._logins.get(username)
        if login and login.expires_at > time.time_ns() + 60 * SECOND:
            with suppress(Unauthenticated):
                await Reader(services, login.token).get("Whoami")
                return login.token
        self._logins[username] = await services.call(_LEND, pb.LendLoginRequest(username=username))
        return self._logins[username].token

    def _claims(self, token: str) -> Json:
        try:
            header = jwt.get_unverified_header(token)
            return jwt.decode(
                token,
                self._key(header.get("kid", "")),
                _ALGORITHMS,
                issuer=self._settings["issuer"],
                audience=self._settings["audience"],
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp"]},
            )
        except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError, httpx.HTTPError) as error:
            raise _no_keys(str(error)) from None
        except jwt.PyJWTError as error:
            raise Unauthenticated(
                f"the access token was refused ({error}); sign in again"
            ) from None

    def _key(self, key_id: str) -> jwt.PyJWK:
        if self._keys is None:
            url = self._settings["jwks_url"] or _discover(self._settings["issuer"])
            self._keys = jwt.PyJWKClient(url, timeout=_FETCH_SECONDS)
        return self._keys.get_signing_key(key_id)

    def _check_scopes(self, claims: Json) -> None:
        held = claims.get("scope") or claims.get("scp") or ""
        held = held if isinstance(held, list) else str(held).split()
        if lacking := [scope for scope in self._settings["scopes"] if scope not in held]:
            raise MissingScope(f"the access token lacks the scope {', '.join(lacking)}")

    def _username(self, claims: Json) -> str:
        claim, domain = self._settings["user_claim"], self._settings["user_domain"]
        value = claims.get(claim)
        if not isinstance(value, str):
            raise Forbidden(f'the access token has no "{claim}" claim; see {PREFIX}USER_CLAIM')
        if claim == "email" and claims.get("email_verified") in (False, "false"):
            raise Forbidden("the identity provider has not verified this address")
        name, _, its_domain = value.lower().partition("@") if domain else (value, "", "")
        if its_domain != domain or not (value.isascii() and is_name(name)):
            raise Forbidden(f'the "{claim}" claim of the access token names no evalkit user')
        return name


def _discover(issuer: str) -> str:
    """The URL of its keys, by OpenID Connect Discovery or else RFC 8414."""
    parts = urlsplit(issuer.rstrip("/"))
    for path in (
        f"{parts.path}/.well-known/openid-configuration",
        f"/.well-known/oauth-authorization-server{parts.path}",
    ):
        reply = httpx.get(parts._replace(path=path).geturl(), timeout=_FETCH_SECONDS)
        with suppress(ValueError, LookupError, TypeError):
            metadata = reply.json()
            if metadata["issuer"] != issuer:
                raise _no_keys(f"set {PREFIX}ISSUER to exactly {metadata['issuer']!r}")
            if is_secure(url := str(metadata["jwks_uri"])):
                return url
    raise _no_keys(f"{issuer} publishes no https:// jwks_uri; set {PREFIX}JWKS_URL")


def _no_keys(cause: str) -> Unavailable:
    log.warning("cannot fetch the identity provider's keys: %s", cause)
    return Unavailable("the identity provider's keys cannot be fetched; the server's log says why")
