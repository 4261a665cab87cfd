"""Signed URLs, by which a harness that has no login reads one fixture for a short while."""

import hmac
import time
from urllib.parse import quote

from evalkit.domain.errors import Forbidden
from evalkit.rpc.v1 import fixtures_pb2 as pb

PURPOSE = "fixture links"
_LEAST_SECONDS, _MOST_SECONDS = 300, 24 * 3600


class Links:
    def __init__(self, secret: bytes, origin: str) -> None:
        """`origin` is where harnesses reach this server."""
        self._secret, self._origin = secret, origin

    def sign(self, sha256: str, name: str, seconds: float) -> pb.FixtureLink:
        expires = int(time.time() + min(max(seconds, _LEAST_SECONDS), _MOST_SECONDS))
        signed = f"{sha256}.{expires}"
        # The name comes last, since programs take a file's type from the end of its URL.
        path = f"/api/fixture-links/{signed}.{self._signature(signed)}/{quote(name, safe='')}"
        return pb.FixtureLink(url=self._origin + path, path=path)

    def fixture_of(self, ticket: str) -> str:
        """The sha256 that a link opens."""
        signed, _, signature = ticket.rpartition(".")
        if not hmac.compare_digest(signature.encode(), self._signature(signed).encode()):
            raise Forbidden("this server did not sign that link")
        sha256, _, expires = signed.partition(".")
        if int(expires) < time.time():
            raise Forbidden("the link has expired; fetch a run's files when it starts")
        return sha256

    def _signature(self, signed: str) -> str:
        return hmac.digest(self._secret, signed.encode(), "sha256").hex()
