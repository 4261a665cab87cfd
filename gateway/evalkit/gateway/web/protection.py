"""What keeps other sites, and users' text, from acting with a login."""

import hmac
import re

from starlette.requests import Request

from evalkit.domain.errors import Forbidden

COOKIE = "evalkit_login"

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}

# Browsers read `//host` and `/\host` as another site, and drop tabs and line breaks first.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


def csrf_token(login_token: str) -> str:
    return hmac.new(login_token.encode(), b"csrf", "sha256").hexdigest()


def check_csrf_token(request: Request, login_token: str) -> None:
    sent = request.headers.get("x-csrf-token", "")
    if not hmac.compare_digest(sent.encode(), csrf_token(login_token).encode()):
        raise Forbidden("this page belongs to an earlier login; reload it and try again")


def check_same_origin(request: Request) -> None:
    """Over plain HTTP a browser sends only `origin`. With neither header, it is no browser."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site:
        same = site in ("same-origin", "none")
    else:
        same = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not same:
        raise Forbidden(f"this form was not sent from {request.base_url}, so nothing was changed")


def own_path(path: str) -> str:
    """`path` if it stays on this server, or else the home page."""
    return path if _OWN_PATH.fullmatch(path) else "/"
