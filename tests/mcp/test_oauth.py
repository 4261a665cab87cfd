"""OAuth, against an issuer on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest.mock import AsyncMock
from urllib.parse import parse_qsl

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from jwt.algorithms import ECAlgorithm, RSAAlgorithm
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider

from tests.support.mcp import HOST, connected, post
from tests.support.postgresql import free_port
from tests.support.server import Server
from tests.support.team import PASSWORD, new_user

RESOURCE = f"https://{HOST}/mcp"
METADATA = "/.well-known/oauth-protected-resource/mcp"
RSA_KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))
EC_KEY = ec.generate_private_key(ec.SECP256R1())
KEYS = [
    RSAAlgorithm.to_jwk(RSA_KEY.public_key(), as_dict=True) | {"kid": "rsa"},
    ECAlgorithm.to_jwk(EC_KEY.public_key(), as_dict=True) | {"kid": "ec"},
]


class Issuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Documents)
        self.url = f"http://127.0.0.1:{self.server_port}/realm"
        self.asked = []
        self.documents = {
            "/realm/.well-known/openid-configuration": {
                "issuer": self.url,
                "jwks_uri": f"{self.url}/keys",
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "response_types_supported": ["code"],
            },
            "/realm/keys": {"keys": KEYS},
        }

    def token(self, name, key=RSA_KEY, algorithm="RS256", kid="rsa", **changes):
        claims = {"iss": self.url, "aud": RESOURCE, "exp": time.time() + 300, "sub": name}
        claims |= {"email": f"{name}@example.com", "scope": "openid evalkit.read", **changes}
        claims = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(claims, key and jwt.Key.load(key, algorithm), algorithm, {"kid": kid})


class _Documents(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self._send(self.server.documents.get(self.path))

    def do_POST(self):
        """Grants the client that the form names a token for what it asks."""
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        token = self.server.token(form["client_id"], aud=form["resource"], scope=form["scope"])
        self._send({"access_token": token, "token_type": "Bearer"})

    def _send(self, document):
        self.send_response(200 if document else 404)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as issuer:
        threading.Thread(target=issuer.serve_forever, args=(0.01,), daemon=True).start()
        yield issuer
        issuer.shutdown()


def server_trusting(folder, issuer, **settings):
    settings = {"ISSUER": issuer.url, "RESOURCE": RESOURCE} | settings
    return Server(folder, **{f"EVALKIT_MCP_OAUTH_{k}": value for k, value in settings.items()})


@pytest.fixture(scope="module")
def guarded(issuer, tmp_path_factory):
    settings = {"SCOPES": "evalkit.read", "USER_CLAIM": "email", "USER_DOMAIN": "example.com"}
    with server_trusting(tmp_path_factory.mktemp("oauth"), issuer, **settings) as server:
        server.admin = server.login()
        server.reader = new_user(server, "reader")
        yield server
    assert "Traceback" not in server.log.read_text()


def test_a_client_with_no_token_is_told_where_to_sign_in(guarded, issuer):
    reply = post(guarded, None)
    assert reply.status_code == 401
    assert reply.headers["www-authenticate"] == (
        f'Bearer realm="mcp", resource_metadata="https://{HOST}{METADATA}", scope="evalkit.read"'
    )
    assert httpx.get(guarded.url + METADATA).json() == {
        "resource": RESOURCE,
        "resource_name": "evalkit",
        "authorization_servers": [issuer.url],
        "bearer_methods_supported": ["header"],
        "scopes_supported": ["evalkit.read"],
    }


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_an_access_token_reads_what_its_user_may(guarded, issuer, mode):
    name = guarded.reader.username
    own = guarded.reader.post("/api/agents", {"name": mode})["ref"]
    other = guarded.admin.post("/api/agents", {"name": mode})["ref"]
    with connected(guarded, issuer.token(name), mode) as session:
        listed = [agent["ref"] for agent in session.call("list_agents")["agents"]]
        assert own in listed and other not in listed
        assert "personal workspace of another user" in session.error("list_runs", agent=other)
    assert issuer.asked.count("/realm/keys") == 1


def test_other_kinds_of_good_token_work(guarded, issuer):
    name = guarded.reader.username
    tokens = [
        guarded.reader.token,
        issuer.token(name, EC_KEY, "ES256", "ec"),
        issuer.token(name.upper(), aud=["another", RESOURCE], scope=None, scp=["evalkit.read"]),
        issuer.token(name, groups=["a group"] * 1000),
    ]
    assert [post(guarded, token).status_code for token in tokens] == [200] * 4


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"aud": "https://another.example.com/mcp"}, "Audience"),
        ({"aud": None}, '"aud"'),
        ({"exp": 1_700_000_000}, "expired"),
        ({"exp": None}, '"exp"'),
        ({"nbf": 4_000_000_000}, "not yet valid"),
        ({"iss": "https://another.example.com"}, "issuer"),
        ({"key": OTHER_KEY}, "Signature"),
        ({"kid": "unknown"}, "signing key"),
        ({"key": None, "algorithm": "none"}, "alg"),
        ({"key": "a shared secret of thirty-two bytes", "algorithm": "HS256"}, "alg"),
    ],
)
def test_a_bad_token_is_refused_with_the_reason(guarded, issuer, change, reason):
    reply = post(guarded, issuer.token(guarded.reader.username, **change))
    assert reply.status_code == 401
    assert reason in reply.json()["detail"]
    assert 'error="invalid_token"' in reply.headers["www-authenticate"]


def test_a_token_without_the_scope_is_told_which_to_ask_for(guarded, issuer):
    reply = post(guarded, issuer.token(guarded.reader.username, scope="openid"))
    assert reply.status_code == 403
    challenge = reply.headers["www-authenticate"]
    assert 'error="insufficient_scope"' in challenge and 'scope="evalkit.read"' in challenge


def test_a_good_token_must_name_an_ordinary_user(guarded, issuer):
    name = guarded.reader.username
    refused = {
        'there is no active user "nobody"': issuer.token("nobody"),
        '"admin" cannot sign in through OAuth': issuer.token("admin"),
        "names no evalkit user": issuer.token(name, email=f"{name}@another.example.com"),
        "has not verified": issuer.token(name, email_verified=False),
        'has no "email" claim': issuer.token(name, email=None),
    }
    for reason, token in refused.items():
        reply = post(guarded, token)
        assert reply.status_code == 403
        assert reason in reply.json()["detail"]


def test_access_outlasts_a_new_password_and_ends_when_the_user_is_disabled(guarded, issuer):
    name = new_user(guarded).username
    token = issuer.token(name)
    assert post(guarded, token).status_code == 200
    guarded.admin.put(f"/api/users/{name}/password", {"password": PASSWORD})
    assert post(guarded, token).status_code == 200
    guarded.admin.post(f"/api/users/{name}/disable")
    assert post(guarded, token).status_code == 403


def test_an_access_token_opens_nothing_but_mcp(guarded, issuer):
    token = issuer.token(guarded.reader.username)
    agent = guarded.reader.post("/api/agents", {"name": "closed"})["ref"]
    assert post(guarded, token).status_code == 200
    headers = {"authorization": f"Bearer {token}", "x-evalkit-agent": agent}
    with httpx.Client(base_url=guarded.url, headers=headers) as http:
        replies = [
            http.get("/api/agents"),
            http.post(f"/api/agents/{agent}/tokens"),
            http.post("/v1/traces", json={}),
        ]
    assert [reply.status_code for reply in replies] == [401] * 3


def test_the_official_client_signs_in_given_only_the_url(issuer, tmp_path, monkeypatch):
    monkeypatch.setattr(issuer, "asked", [])
    url = f"http://127.0.0.1:{free_port()}"
    server = server_trusting(tmp_path, issuer, RESOURCE=f"{url}/mcp", SCOPES="evalkit.read")
    server.url = url
    with server:
        server.admin = server.login()
        reader = new_user(server)
        own = reader.post("/api/agents", {"name": "support"})["ref"]
        empty = SimpleNamespace(get_tokens=AsyncMock(return_value=None), set_tokens=AsyncMock())
        auth = ClientCredentialsOAuthProvider(
            f"{url}/mcp", empty, reader.username, "a secret", "client_secret_post", None, issuer.url
        )
        with connected(server, auth=auth) as session:
            assert [agent["ref"] for agent in session.call("list_agents")["agents"]] == [own]


def test_a_provider_that_is_down_is_a_passing_fault(issuer, tmp_path, monkeypatch):
    metadata = issuer.documents["/realm/.well-known/openid-configuration"]
    monkeypatch.setattr(issuer, "asked", [])
    monkeypatch.setattr(issuer, "documents", {})
    with server_trusting(tmp_path, issuer) as server:
        server.admin = server.login()
        token = issuer.token(new_user(server).username)
        assert post(server, token).status_code == 503
        issuer.documents["/.well-known/oauth-authorization-server/realm"] = metadata
        assert post(server, token).status_code == 503
        issuer.documents["/realm/keys"] = {"keys": KEYS}
        assert post(server, token).status_code == 200
    assert "set EVALKIT_MCP_OAUTH_JWKS_URL" in server.log.read_text()
