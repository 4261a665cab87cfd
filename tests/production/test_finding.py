"""Words, times and feedback, as people give them."""

import asyncio
import uuid

import pytest

from evalkit.collector.queries.listed import Listed
from evalkit.collector.queries.terms import Search
from evalkit.domain.errors import Invalid
from evalkit.domain.times import DAY, LATEST, from_typed, to_iso
from evalkit.rpc.v1.sessions_pb2 import ListRunsRequest
from evalkit.sdk import asend_feedback, send_feedback
from tests.support.spans import NEW_YEAR, Trace, assistant, order_lookup, user


@pytest.mark.parametrize(
    ("text", "found", "missed"),
    [
        ("Refunds for order A-17?", ["refund", "a-17", "ORDER, for"], ["fund", "a-18", "100%"]),
        ("get_order failed", ["get_order", "order"], ["getorder"]),
        ("Ein Café an der Straße", ["cafe", "CAFE\u0301", "STRASSE"], ["kaffee"]),
        ("ΟΔΟΣ İstanbul \u0131l\u0131k", ["οδός", "istanbul", "ILIK"], ["δος"]),
        ("我想申请退款order", ["退款", "款", "申请退款", "order"], ["款退", "退货"]),
        ("ＡＢＣのﾊﾟｽﾜｰﾄﾞを", ["abc", "パスワード"], ["バス"]),
        ("환불을 원합니다", ["환불", "합니다"], ["불환"]),
        ("ขอคืนเงินหน่อย", ["คืนเงิน"], ["เงินคืน"]),
        ("मुझे रिफंड चाहिए 👎🏽", ["रिफंड", "👎"], ["फंड", "👍"]),
        ("أُرِيدُ استرداد", ["اريد", "استرد"], ["ريد"]),
    ],
)
def test_search_goes_by_the_beginnings_of_words_in_any_script(text, found, missed):
    run = Listed("id", "app", 0, 0, False, question=text)
    assert [q for q in found + missed if Search.of(ListRunsRequest(q=q)).matches(run)] == found


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2h", "2027-01-11T10:00"),
        ("1h30m", "2027-01-11T10:30"),
        ("90 MIN", "2027-01-11T10:30"),
        (" 7 Days ago", "2027-01-04T12:00"),
        ("-1.5d", "2027-01-10T00:00"),
        ("yesterday", "2027-01-10T00:00"),
        ("2027-01-02 09:30 UTC", "2027-01-02T09:30"),
        ("2027-01-02t09:30+02:00", "2027-01-02T07:30"),
        ("1798761600", "2027-01-01T00:00"),
        ("999y", "1970-01-01T00:00"),
    ],
)
def test_times_as_people_type_them(typed, meant):
    assert to_iso(from_typed(typed, NEW_YEAR + 10 * DAY + DAY // 2))[:16] == meant


@pytest.mark.parametrize(
    "typed", ["", "7", "3M", "3 fortnights", "01/02/2027", "2027-02-30", "1d" * 9999]
)
def test_a_time_that_could_be_misread_is_refused(typed):
    with pytest.raises(ValueError, match=r"isoformat|range"):
        from_typed(typed, NEW_YEAR)


def test_a_search_typed_in_another_encoding_gets_a_message(cli, agent):
    typed = "café".encode("latin-1").decode(errors="surrogateescape")
    assert "UTF-8" in cli.error("runs", "list", agent, "-q", typed)


def test_a_filter_that_can_match_nothing_is_refused(traced):
    for query, message in [
        ({"status": "failed"}, 'unknown status "failed"; use one of: ok, error, tool_error'),
        ({"q": "?!"}, "a search needs a letter or a digit"),
        ({"since": "2027-01-02", "until": "2027-01-02"}, "until must be later than since"),
    ]:
        with pytest.raises(Invalid, match=message):
            traced.runs(**query)


def test_the_last_possible_time_and_the_largest_counts_are_listed_and_added_up(traced):
    trace = Trace()
    times = dict.fromkeys(("start_time_unix_nano", "end_time_unix_nano"), 2**64 - 1)
    trace.model([user("Hi")], assistant("Hello"), None, (10**12, 2**62), **times)
    traced.send(trace.spans)
    [run] = traced.runs(q="hello")
    assert run["started_at"] == to_iso(LATEST)
    assert traced.totals()["prompt_tokens"] == run["prompt_tokens"] == 10**12


def test_feedback_may_come_before_the_spans_and_a_resend_replaces_it(traced):
    name = "chat/1 " + "\U0001f600" * 600
    widest = {"user": "\U0001f601" * 150, "key": "\U0001f602" * 100}
    assert traced.feedback(name, rating=1, **widest).json() == {}
    traced.feedback(name, rating=0, **widest)
    traced.feedback(name, comment="Wrong\0order", **widest)
    assert traced.runs() == []
    traced.send(order_lookup(name).spans + order_lookup("other").spans)
    [run] = traced.runs(feedback="negative")
    assert (run["feedback"], run["rating"]) == (1, 0)
    assert traced.show(name)["feedback"][0]["comment"] == "Wrong\ufffdorder"
    assert traced.runs(feedback="positive") == []
    assert [run["run_id"] for run in traced.runs(feedback="none")] == ["other"]


def test_bad_feedback_is_refused_with_the_mend(traced, api):
    other = api.post("/api/agents", {"name": f"other-{uuid.uuid4().hex}"})["ref"]
    for given, status, message in [
        ({"rating": 4}, 400, "five stars as (stars - 1) / 4"),
        ({"comment": " "}, 400, "needs a rating, a comment or both"),
        ({"comment": "x" * 20_001}, 400, "20,000 characters at most"),
        ({"rating": 1, "agent": other}, 403, f"the token exports to {traced.agent}"),
    ]:
        reply = traced.feedback("chat", **given)
        assert (reply.status_code, message in reply.json()["detail"]) == (status, True)


def test_the_sdk_sends_feedback_with_a_login_or_an_agent_token(traced, monkeypatch):
    session = uuid.uuid4()
    traced.send(order_lookup(str(session)).spans)
    with pytest.raises(Invalid, match="with a login token, name the agent"):
        send_feedback(session, rating=True)
    send_feedback(session, rating=True, user=7, agent=traced.agent)
    monkeypatch.setenv("EVALKIT_TOKEN", traced.token)
    asyncio.run(asend_feedback(session, rating=0.25, comment="Slow", key="second"))
    given = traced.show(session)["feedback"]
    assert [(each["rating"], each["user"]) for each in given] == [(1, "7"), (0.25, None)]
