import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from sqlalchemy import delete, select

from evalkit.collector import inbox
from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.chunks import compress
from evalkit.collector.ingest.assembler import Assembler
from evalkit.collector.ingest.gatherer import Gatherer
from evalkit.collector.ingest.packers import Packers
from evalkit.collector.ingest.packing import Job, screen_export
from evalkit.collector.otlp.records import read_spans
from evalkit.domain.errors import Unavailable
from evalkit.domain.times import SECOND
from evalkit.storage.migrate import migrate
from evalkit.storage.tables import sessions as tables
from evalkit.storage.tables.agents import agents
from tests.support.server import Server, eventually, unique
from tests.support.spans import export_of, order_lookup
from tests.support.stored import database_of, places_of, stored_exports

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


@pytest.fixture
def burst(server, traced):
    """Sends spans all at once, one an export."""
    with grpc.insecure_channel(server.grpc_url.removeprefix("http://")) as channel:
        export, metadata = channel.unary_unary(EXPORT), list(traced.headers.items())

        def send(spans):
            bodies = [export_of([span]) for span in spans]
            calls = [export.future(body, metadata=metadata) for body in bodies]
            assert {call.result() for call in calls} == {b""}

        yield send


@pytest.fixture
def leave(server, traced):
    """Puts an export in the inbox, as a collector that died some seconds ago would have."""
    with database_of(server) as database:
        with database.read() as connection:
            name = traced.agent.partition("@")[0]
            agent_id = connection.scalar(select(agents.c.id).filter_by(name=name))

        def put(body, seconds_ago):
            key = (time.time_ns() - int(seconds_ago * SECOND)).to_bytes(8) + bytes(8)
            inbox.put(database, [inbox.Entry(agent_id, key, compress(body))])

        yield put
        with database.write() as connection:
            connection.execute(delete(tables.inbox).filter_by(agent_id=agent_id))


def test_a_burst_of_small_exports_is_stored_together_and_readable_at_once(server, traced, burst):
    for done in range(1, 4):
        traces = [order_lookup(f"run-{done}-{number}") for number in range(20)]
        burst([span for trace in traces for span in trace.spans])
        totals = traced.totals()
        assert (totals["runs"], totals["spans"]) == (20 * done, 80 * done)
        assert totals["prompt_tokens"] == 20 * 250 * done
    assert sum(len(stored_exports(server, trace.id)) for trace in traces) < 60


def test_more_than_a_batch_of_them_loses_none(traced, burst):
    spans = [span for number in range(200) for span in order_lookup(f"run-{number}").spans]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(burst, [spans[start : start + 100] for start in range(0, 800, 100)]))
    assert (traced.totals()["runs"], traced.totals()["spans"]) == (200, 800)


def test_a_deletion_takes_what_was_acknowledged_just_before(cli, server, traced, burst):
    user = unique("gone")
    burst([s for n in range(5) for s in order_lookup(f"run-{n}", more={"user.id": user}).spans])
    assert cli.json("data", "delete", traced.agent, "--end-user", user, "--yes")["spans"] == 20
    assert places_of(server, user) == set()


def test_credentials_and_spans_without_ids_never_reach_the_inbox():
    trace = order_lookup("run", more={"http.request.header.authorization": "Bearer hunter2"})
    trace.spans[1].span_id = b""
    screened = screen_export(Job(b'"auto"', logs=False, json=False), export_of(trace.spans))
    assert (screened.spans, screened.rejected, len(read_spans(screened.body))) == (3, 1, 3)
    assert b"hunter2" not in screened.body


def test_what_a_dead_collector_left_is_assembled_by_another(traced, leave):
    leave(export_of(order_lookup("left").spans), seconds_ago=60)
    assert eventually(traced.runs)[0]["spans"] == 4


def start_a_collector(server, assembler=Assembler):
    """Returns how many entries it leaves in the inbox."""
    with database_of(server) as database:
        mappings = AgentMappings()
        Gatherer(database, mappings, Packers(0), assembler(database, mappings)).stop()
        with database.read() as connection:
            return len(connection.execute(select(tables.inbox.c.key)).all())


def test_a_collector_starts_while_another_keeps_the_inbox_busy(server, leave):
    bodies = [export_of(order_lookup(f"run-{number}").spans) for number in range(20)]

    class NeverAlone(Assembler):
        def append(self, *arguments, **options):
            if bodies:
                leave(bodies.pop(), seconds_ago=0)
            super().append(*arguments, **options)

    leave(bodies.pop(), seconds_ago=0)
    start_a_collector(server, NeverAlone)
    assert len(bodies) == 18


def test_what_was_left_before_the_clock_went_back_is_assembled(server, traced, leave):
    leave(export_of(order_lookup("left").spans), seconds_ago=-3600)
    assert start_a_collector(server) == 0
    assert traced.runs()[0]["spans"] == 4


def test_entries_that_cannot_be_assembled_hold_up_no_others(server, leave):
    for _ in range(20):
        leave(b"what no collector can assemble", seconds_ago=0)
    leave(export_of(order_lookup("left").spans), seconds_ago=0)
    assert start_a_collector(server) == 20


def test_a_damaged_entry_does_not_keep_a_collector_from_starting(tmp_path):
    stopped = Server(tmp_path)
    stopped.data_dir.mkdir()
    with database_of(stopped) as database:
        migrate(database)
        inbox.put(database, [inbox.Entry(1, inbox.new_key(), b"not zstd")])
    assert start_a_collector(stopped) == 1


def test_while_one_waits_runs_can_be_read_but_are_not_scored_or_deleted(api, traced, leave):
    traced.send(order_lookup("run").spans)
    leave(b"what no collector can assemble", seconds_ago=60)
    assert traced.totals()["runs"] == 1
    asked = {"runs": [{"session_ids": ["run"]}]}
    assert api.post(f"/api/agents/{traced.agent}/sessions/read", asked)["runs"][0]["pending"]
    with pytest.raises(Unavailable, match="check that a collector is running"):
        api.delete(f"/api/agents/{traced.agent}/runs/run")
