"""The search for a call's repeat reads only the traces that ran beside it."""

from evalkit.collector.ingest.repeats import join_originals
from evalkit.collector.store import Store
from tests.support.spans import NEW_YEAR, SECOND, Trace, assistant, user
from tests.support.stored import database_of


class CountingStore(Store):
    rows = 0

    def shares_during(self, *period, **options):
        shares = super().shares_during(*period, **options)
        self.rows += len(shares)
        return shares


def test_calls_from_all_over_history_are_matched_without_reading_all_of_it(server, traced):
    traces = [Trace(NEW_YEAR + number * 300 * SECOND) for number in range(2000)]
    for trace in traces:
        response = {"gen_ai.response.id": f"chatcmpl-{trace.id.hex()}"}
        trace.model([user("Hi")], assistant("Hello"), more=response)
    traced.send([trace.spans[0] for trace in traces])

    with database_of(server) as database, database.read() as connection:
        find = f"SELECT agent_id FROM traces WHERE session_id = '{traces[0].id.hex()}'"
        store = CountingStore(database, connection, connection.exec_driver_sql(find).scalar())
        originals = store.shares_during(0, 2 * NEW_YEAR, 2 * NEW_YEAR, bare=True)[::400]
        repeats = [share._replace(trace_id=b"\xff" * 16 + share.trace_id) for share in originals]
        store.rows = 0
        joined = join_originals(store, repeats)

    assert list(joined.values()) == [share.session_id for share in originals]
    assert store.rows < 500
