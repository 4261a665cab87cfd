"""The build that a server runs, and hands out as a wheel."""

import os
import re
from typing import NamedTuple

from evalkit.client.api import Api
from evalkit.client.login import Login, current_login, server_url
from evalkit.domain.errors import Invalid

_WHEEL_PATH = re.compile(r"/api/cli/\w+/evalkit_py-[\w.+!-]+\.whl$", re.ASCII)


class Release(NamedTuple):
    origin: str
    version: str
    wheel_url: str


def server_release(url: str | None) -> Release:
    """It needs no login, so one that has expired is no obstacle."""
    origin = server_url(url or os.environ.get("EVALKIT_SERVER_URL") or current_login().url)
    with Api(Login(origin)) as api:
        reply = api.get("/api/cli")
    if not (path := _WHEEL_PATH.search(str(reply.get("wheel_url")))):
        raise Invalid(f"{origin} hands out no wheel; check that it is an evalkit server")
    # Code comes only from the URL that the user chose, whatever a proxy made of the server's name.
    return Release(origin, reply["version"], origin + path[0])
