"""The config file, its overrides, and what stops start-up."""

import re
import socket
import ssl
import subprocess
from pathlib import Path

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from evalkit.client.manual import manual_pages
from evalkit.domain.times import DAY
from evalkit.server.config import KEYS
from evalkit.server.settings import Settings
from tests.support.cli import Cli
from tests.support.server import EVALKIT, Server, clean_environment

KEY = "a key that is long enough"


def test_a_flag_wins_over_a_variable_which_wins_over_the_file(tmp_path, monkeypatch):
    Path("etc").mkdir()
    Path("etc/server.yaml").write_bytes(
        b"\xef\xbb\xbfdata_dir: data\r\nhost: 127.0.0.2\r\nhttp_port: 1\r\ngrpc_port: 2\r\n"
        b"login_days: 0.5\r\ntls:\r\npublic_url: https://evalkit.internal/\r\n"
        b"mcp:\r\n  oauth:\r\n    issuer: https://id.internal\r\n    scopes: [read, runs]\r\n"
        b"    resource: https://evalkit.internal/mcp\r\n"
    )
    monkeypatch.setenv("EVALKIT_CONFIG", "etc/server.yaml")
    monkeypatch.setenv("EVALKIT_HTTP_PORT", "10")
    monkeypatch.setenv("EVALKIT_GRPC_PORT", "20")
    monkeypatch.setenv("EVALKIT_HOST", "")
    settings = Settings.load(grpc_port=0)
    assert (settings.host, settings.http_port, settings.grpc_port) == ("127.0.0.2", 10, 0)
    assert settings.data_dir == str(tmp_path / "etc" / "data")
    assert (settings.login_lifetime, settings.public_url) == (DAY // 2, "https://evalkit.internal")
    assert settings.mcp_oauth["scopes"] == ["read", "runs"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nhttp_prot: 1", 's.yaml:2: unknown setting "http_prot"; did you mean "http_port"?'),
        ("http_port: 70000", 's.yaml:1: http_port must be a port, from 0 to 65535, not "70000"'),
        ("secret_key: short", "s.yaml:1: secret_key needs at least 16 characters"),
        ("admin_password: 12345678", "s.yaml:1: expected text, found a whole number; put it in"),
        ("log:\n  format: xml", 's.yaml:2: log.format must be one of text, json, not "xml"'),
        ("public_url: https://a.internal/evalkit", "s.yaml:1: public_url must look like https://"),
        ("tls: {cert_file: s.yaml}", "TLS needs both a certificate and its key; set EVALKIT_TLS_K"),
        ("tls: {cert_file: s.yaml, key_file: s.yaml}", "s.yaml:1: tls.cert_file must be a PEM"),
        ("only: [gateways]", 's.yaml:1: only takes gateway, services, collector, not "gateways"'),
        ("only: collector", "parts that run apart must share a secret key; set EVALKIT_SECRET_KEY"),
        (f"only: collector\nsecret_key: {KEY}", "parts that run apart must share a database; set"),
        (f"only: gateway\nsecret_key: {KEY}", "this gateway must be told where to find the servic"),
        ("internal: {services: 'http://a'}", "s.yaml:1: internal.services takes addresses like"),
        ("data_dir: ~no-such-user/a", '"~no-such-user/a" starts with the home folder of a user wh'),
        ('data_dir: "a\\0"', "the path 'a\\x00' holds a NUL character"),
    ],
)
def test_a_bad_setting_stops_start_up_with_its_place(text, message):
    Path("s.yaml").write_text(text)
    assert Cli().error("serve", "--config", "s.yaml").startswith(message)


@pytest.mark.parametrize("command", ["serve", "try"])
def test_the_home_folder_of_an_unknown_user_is_refused(command):
    assert "a user who does not exist" in Cli().error(command, "--data-dir", "~no-such-user")


def test_a_secret_key_that_an_editor_saved_again_is_the_same_or_is_refused():
    file = Path("secret.key")
    file.write_text(f"{KEY}\r\n", "utf-8-sig")
    assert Settings.load(Path()).secret_key == KEY
    for damaged in (KEY.encode("utf-16"), KEY.encode("utf-16-le"), bytes(43), b"\xff" * 43):
        file.write_bytes(damaged)
        assert "secret.key is damaged or not UTF-8 text" in Cli().error("serve", "--data-dir", ".")
        assert file.read_bytes() == damaged


def test_a_misspelt_variable_or_a_missing_file_is_not_passed_over(monkeypatch):
    assert Cli().error("serve", "--config", "gone.yaml") == "gone.yaml: No such file or directory"
    monkeypatch.setenv("EVALKIT_DATABASE_URI", "postgresql://localhost/evalkit")
    assert Cli().error("serve") == (
        'EVALKIT_DATABASE_URI is not a setting; did you mean "EVALKIT_DATABASE_URL"?'
    )


def test_the_docs_list_every_setting():
    listed = re.findall(
        r"^\| `([a-z_.]+)` \|", manual_pages()["configuration.md"].read_text(), re.M
    )
    assert set(listed) == {"mcp.oauth" if key.startswith("mcp.") else key for key in KEYS}


def test_a_database_that_cannot_be_reached_stops_start_up_with_the_cause():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"postgresql://evalkit:hunter2@127.0.0.1:{deaf.getsockname()[1]}/evalkit"
        done = subprocess.run(
            [EVALKIT, "serve", "--http-port", "0", "--grpc-port", "0"],
            env=clean_environment() | {"EVALKIT_DATABASE_URL": url},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 2
    wanted = "error: cannot use the database: .*Connection refused; check EVALKIT_DATABASE_URL"
    assert re.fullmatch(wanted, done.stderr.splitlines()[-1])
    assert "hunter2" not in done.stderr


def test_the_server_says_that_it_does_not_run_on_windows(monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Windows")
    assert Cli().error("serve", "--http-port", "0", "--grpc-port", "0", "--only", "nothing") == (
        "the server needs Linux or macOS; on Windows, run it under WSL or Docker"
    )


def test_both_ports_serve_tls_and_links_use_the_public_url(tmp_path):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=a"
    subprocess.run([*command.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    settings = {"EVALKIT_TLS_CERT_FILE": "cert.pem", "EVALKIT_TLS_KEY_FILE": "key.pem"}
    with Server(tmp_path, EVALKIT_PUBLIC_URL="https://evalkit.internal", **settings) as server:
        assert server.url.startswith("https://")
        login = ("login", "--url", server.url, "--username", "admin", "--password-stdin")
        assert "point SSL_CERT_FILE at" in Cli().error(*login, stdin="a password")
        trust = ssl.create_default_context(cafile="cert.pem")
        wheel_url = httpx.get(f"{server.url}/api/cli", verify=trust).json()["wheel_url"]
        assert wheel_url.startswith("https://evalkit.internal/api/cli/")
        credentials = grpc.ssl_channel_credentials(Path("cert.pem").read_bytes())
        with grpc.secure_channel(server.grpc_url.removeprefix("https://"), credentials) as channel:
            reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert reply.status == health_pb2.HealthCheckResponse.SERVING
