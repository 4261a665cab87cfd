"""Metrics, logs, and what keeps one agent from starving the rest."""

import json
import logging
import threading
from contextlib import closing

import grpc
import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from evalkit.collector.ingest import admission
from evalkit.server.logs import Formatter
from evalkit.server.settings import Settings
from evalkit.services.run_index import lock_for
from tests.support.server import ADMIN_PASSWORD, Server, eventually
from tests.support.spans import Traced, export_of, order_lookup
from tests.support.stored import database_of


def metric(server, name, **labels):
    text = httpx.get(f"{server.started['monitoring_url']}/metrics", verify=False).text
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def new_agents(api, *names):
    return [Traced(api, api.post("/api/agents", {"name": name})["ref"]) for name in names]


def test_an_agent_over_its_rate_is_refused_alone_and_it_shows_in_metrics_and_logs(tmp_path):
    settings = {"EVALKIT_LOG_FORMAT": "json", "EVALKIT_LOG_LEVEL": "info"}
    settings |= {"EVALKIT_MONITORING_PORT": "0", "EVALKIT_INGEST_AGENT_SPANS_PER_SECOND": "0.01"}
    with Server(tmp_path, **settings) as server, server.login() as api:
        noisy, quiet = new_agents(api, "noisy", "quiet")
        with closing(noisy.http), closing(quiet.http):
            body = export_of(order_lookup("first").spans)
            replies = [noisy.post(body), noisy.post(body), quiet.post(body)]
            assert quiet.runs(q="a private word") == []
        assert [reply.status_code for reply in replies] == [200, 503, 200]
        assert b"noisy@admin is over its limit of 0.01 spans a second" in replies[1].content
        assert metric(server, "evalkit_spans_total", agent="noisy@admin") == 4
        assert metric(server, "evalkit_export_bytes_total") == 2 * len(body)
        assert metric(server, "evalkit_export_seconds_count", status="503") == 1
        assert metric(server, "evalkit_http_request_seconds_count", route="/v1/traces") == 3
        assert httpx.get(f"{server.url}/metrics", verify=False).status_code == 404
        assert server.stop() == 0
    log = server.log.read_text()
    requests = [(line["route"], line["status"]) for line in map(json.loads, log.splitlines())]
    assert {("/v1/traces", 503), ("/api/agents/{agent}/runs", 200)} <= set(requests)
    for secret in (ADMIN_PASSWORD, api.login.token, noisy.token, "private"):
        assert secret not in log


@pytest.mark.parametrize("style", ["text", "json"])
def test_secrets_that_an_error_quotes_are_masked(monkeypatch, style):
    monkeypatch.setenv("EVALKIT_LOG_FORMAT", style)
    monkeypatch.setenv("EVALKIT_SECRET_KEY", 'a "long" key of hunter2')
    quoted = (
        'a "long" key of hunter2, postgresql://user:hunter2@db/evalkit, Bearer hunter2, '
        f"ek_{'hunter2' * 6}, https://s3/a?X-Amz-Signature=hunter2"
    )
    fault = (ValueError, ValueError(quoted), None)
    record = logging.LogRecord("evalkit", logging.ERROR, "", 0, "saw %s", (quoted,), fault)
    line = Formatter(Settings.load()).format(record)
    assert "hunter2" not in line
    assert line.count("postgresql://***@db/evalkit") == 2


def test_a_flood_from_one_agent_leaves_room_for_another(tmp_path):
    with Server(tmp_path, EVALKIT_MONITORING_PORT="0") as server, server.login() as api:
        noisy, quiet = new_agents(api, "noisy", "quiet")
        body = export_of(order_lookup("busy").spans)
        for traced in (noisy, quiet):
            with closing(traced.http):
                traced.post(body).raise_for_status()
        with grpc.insecure_channel(server.grpc_url.removeprefix("http://")) as channel:
            call = channel.unary_unary(
                "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
            )

            def send(traced, count):
                metadata = list(traced.headers.items())
                return [call.future(body, metadata=metadata) for _ in range(count)]

            # While commits are held up, the flood takes every turn and every place in the queue.
            with database_of(server) as database, database.write(lock_for(1)):
                flood = send(noisy, admission.WORKING + admission.WAITING + 1)
                eventually(lambda: any(each.done() for each in flood))
                others = send(quiet, 10)
                eventually(lambda: sum(each.done() for each in flood) >= 7)
            assert [each.exception() for each in others] == [None] * 10
            refused = [error.code() for each in flood if (error := each.exception())]
    assert set(refused) == {grpc.StatusCode.UNAVAILABLE}
    assert len(refused) < len(flood)


def test_stalled_uploads_from_one_agent_leave_turns_for_another(tmp_path):
    with Server(tmp_path, EVALKIT_MONITORING_PORT="0") as server, server.login() as api:
        slow, quick = new_agents(api, "slow", "quick")
        body, moving = export_of(order_lookup("late").spans), threading.Event()

        def stalled():
            moving.wait(60)
            yield body

        with grpc.insecure_channel(server.grpc_url.removeprefix("http://")) as channel:
            call = channel.stream_unary(
                "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
            )
            metadata = list(slow.headers.items())
            uploads = [call.future(stalled(), metadata=metadata) for _ in range(40)]
            eventually(lambda: metric(server, "evalkit_exports_present") >= 40)
            with closing(slow.http), closing(quick.http):
                assert [quick.post(body).status_code for _ in range(3)] == [200] * 3
            moving.set()
            assert None in [upload.exception() for upload in uploads]
