"""Asks a Harness API what it supports."""

import httpx

from evalkit.domain import jsontext
from evalkit.domain.errors import Unavailable
from evalkit.domain.jsontext import Json

_SECONDS = 30
_MAX_BYTES = 1 << 20


def fetch_capabilities(harness_url: str, key: str | None) -> Json:
    """Redirects are not followed, so the key goes to this URL alone."""
    url, body = f"{harness_url.rstrip('/')}/capabilities", b""
    headers = {"x-api-key": key} if key else {}
    try:
        with httpx.stream("GET", url, headers=headers, timeout=_SECONDS) as reply:
            if not reply.is_success:
                raise Unavailable(f"{url} answered {reply.status_code}; check the URL and the key")
            for chunk in reply.iter_bytes():
                if len(body := body + chunk) > _MAX_BYTES:
                    raise Unavailable(f"{url} answered with more than {_MAX_BYTES >> 20} MiB")
        document = jsontext.loads(body)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unavailable(f"cannot reach {url} ({error}); check that it is running") from error
    except ValueError:
        document = None
    if not isinstance(document, dict):
        raise Unavailable(f"{url} did not answer with a JSON object; check the agent's URL")
    return document
