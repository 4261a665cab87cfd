"""Calls on the HTTP API."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from evalkit.client.light_httpx import httpx
from evalkit.client.login import Login, call_timeout, current_login
from evalkit.domain import jsontext
from evalkit.domain.errors import EvalkitError, Invalid, Unavailable, error_for
from evalkit.domain.jsontext import Json


class Api:
    """Raises the server's refusals as evalkit's errors. Threads may share one."""

    def __init__(self, login: Login | None = None) -> None:
        self.login = login or current_login()
        self.url = self.login.url
        token = self.login.token
        if not (token.isascii() and token.isprintable()):
            raise Invalid("the token holds characters that no token has; copy it again")
        with self._reaching():
            self._http = httpx.Client(
                base_url=self.url,
                headers={"authorization": f"Bearer {token}"} if token else {},
                timeout=call_timeout(),
                # Loading the certificate store is slow, and plain HTTP never uses it.
                verify=self.url.startswith("https"),
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def get(self, route: str, **query: Any) -> Any:
        """Parameters that are None are left out."""
        params = {name: value for name, value in query.items() if value is not None}
        return self._json(self.request("GET", route, params=params))

    def post(self, route: str, body: Json | None = None) -> Any:
        return self._send("POST", route, body)

    def put(self, route: str, body: Json) -> Any:
        return self._send("PUT", route, body)

    def patch(self, route: str, body: Json) -> Any:
        return self._send("PATCH", route, body)

    def delete(self, route: str, **query: Any) -> Any:
        return self._json(self.request("DELETE", route, params=query))

    def request(self, method: str, route: str, **options: Any) -> httpx.Response:
        """For bodies that are not JSON; `options` are httpx's."""
        with self.stream(method, route, **options) as reply:
            reply.read()
        return reply

    @contextmanager
    def stream(self, method: str, route: str, **options: Any) -> Iterator[httpx.Response]:
        with self._reaching(), self._http.stream(method, route, **options) as reply:
            if not reply.is_success:
                reply.read()
                raise self._refusal(reply)
            yield reply

    def _send(self, method: str, route: str, body: Json | None) -> Any:
        headers = {"content-type": "application/json"}
        content = jsontext.dumps(body or {})
        return self._json(self.request(method, route, content=content, headers=headers))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.InvalidURL as error:
            raise Invalid(f"cannot call {self.url}: {error}") from error
        except UnicodeEncodeError as error:
            raise Invalid(
                f"{error.object!a} is not UTF-8; check your terminal's encoding"
            ) from None
        except (httpx.ReadTimeout, httpx.WriteTimeout) as error:
            raise Unavailable(
                f"{self.url} did not answer within {call_timeout():g} s; "
                "set EVALKIT_TIMEOUT to wait longer"
            ) from error
        except httpx.HTTPError as error:
            mend = "check the URL and that the server is running"
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                mend = "check the URL, or point SSL_CERT_FILE at the authority's certificate"
            raise Unavailable(f"cannot reach {self.url} ({error}); {mend}") from error

    def _json(self, reply: httpx.Response) -> Any:
        try:
            return jsontext.loads(reply.content)
        except ValueError:
            raise self._refusal(reply) from None

    def _refusal(self, reply: httpx.Response) -> EvalkitError:
        if reply.headers.get("content-type", "").startswith("application/problem+json"):
            return error_for(reply.status_code, reply.json().get("detail", reply.reason_phrase))
        answered = f"{self.url} answered {reply.status_code} {reply.reason_phrase}"
        if reply.status_code in (502, 503, 504):
            return Unavailable(f"{answered}; try again shortly")
        if reply.is_redirect:
            return Invalid(
                f"{answered}, to {reply.headers['location']}; log in to that URL instead"
            )
        return error_for(reply.status_code, f"{answered}; check that it is an evalkit server")
