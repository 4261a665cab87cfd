import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers

from evalkit.domain.errors import Invalid
from evalkit.domain.times import DAY, to_datetime
from evalkit.services.prices import Prices
from tests.support.server import eventually, unique
from tests.support.shop import long_run
from tests.support.spans import NEW_YEAR, Trace, assistant, order_lookup, user


@pytest.fixture
def three_days(traced):
    for day, who in enumerate(["buyer", "seller", "buyer"]):
        traced.send(order_lookup(f"day-{day}", NEW_YEAR + day * DAY, {"user.id": who}).spans)
    return traced


def ids(runs):
    return [run["run_id"] for run in runs]


def test_runs_are_listed_newest_first_by_window_and_page(three_days):
    assert ids(three_days.runs()) == ["day-2", "day-1", "day-0"]
    assert ids(three_days.runs(since="2027-01-02", until="2027-01-03T01:00+01:00")) == ["day-1"]
    assert ids(three_days.runs(limit=1, offset=1)) == ["day-1"]
    with pytest.raises(Invalid, match="since: expected a date or time"):
        three_days.runs(since="soon")


def test_runs_are_found_by_words_of_their_question_and_answer(three_days):
    trace = Trace()
    trace.agent("refund", "Refund 100% of order B-2", "Done.")
    three_days.send(trace.spans)
    assert ids(three_days.runs(q="done REFUND")) == ["refund"]
    assert ids(three_days.runs(q="refund shipped")) == []


def test_the_sdks_marks_set_a_runs_source(traced):
    for source in ("eval", "dry_run"):
        trace = order_lookup("the agent's own id")
        marks = {"evalkit.session_id": source, "evalkit.source": source}
        trace.spans[0].parent_span_id = trace.span("run", marks).span_id
        traced.send(trace.spans)
    traced.send(order_lookup("app").spans)
    assert ids(traced.runs()) == ["eval", "app"]
    assert (ids(traced.runs(source="app")), ids(traced.runs(source="eval"))) == (["app"], ["eval"])
    assert traced.totals()["runs"] == 2


def test_usage_by_each_grouping(three_days):
    def rows(by, *fields):
        return [tuple(r[f] for f in ("key", *fields)) for r in three_days.usage(by=by)["rows"]]

    assert rows("day", "spans") == [("2027-01-01", 4), ("2027-01-02", 4), ("2027-01-03", 4)]
    assert rows("user", "runs", "prompt_tokens") == [("buyer", 2, 500), ("seller", 1, 250)]
    assert rows("tool", "tool_calls", "prompt_tokens") == [("get_order", 3, None)]
    assert rows("model", "llm_calls", "cost_usd") == [("gpt-4o-mini", 6, 0.0001665)]
    totals = three_days.usage(since="2027-01-02")["totals"]
    assert (totals["runs"], totals["completion_tokens"], totals["cached_tokens"]) == (2, 60, None)


def test_token_sums_say_how_many_calls_they_leave_out(three_days, cli):
    trace = order_lookup("partial", NEW_YEAR + 3 * DAY)
    trace.model([user("Hi")], assistant("Hello"), trace.spans[0], (None, None))
    trace.model([user("Hi")], None, trace.spans[0], (None, None), status={"code": 2})
    three_days.send(trace.spans)

    def left_out(rows):
        return [row["calls_without_tokens"] for row in rows]

    assert left_out(three_days.runs()) == [1, 0, 0, 0]
    assert left_out(three_days.usage()["rows"]) == [0, 0, 0, 1]
    assert left_out(three_days.usage(by="model")["rows"]) == [1]
    shown = cli.text("runs", "show", three_days.agent, "partial")
    assert "250 in, 30 out, without 1 uncounted call" in shown
    usage = cli.text("usage", three_days.agent)
    assert "The tokens leave out 1 model call that gave no counts." in usage


def test_creating_an_agent_is_no_run_unless_it_fails_or_more_follows(traced, cli):
    creating = {"gen_ai.operation.name": "create_agent"}
    sound, broken, used = Trace(), Trace(), order_lookup("used")
    sound.span("POST", parent=sound.span("create_agent", creating))
    broken.span("create_agent", creating, status={"code": 2})
    traced.send([*sound.spans, *broken.spans, used.span("create_agent", creating)])
    assert ids(traced.runs()) == [broken.id.hex()]
    assert "only create an agent" in cli.run("traces", "check", traced.agent, sound.id.hex()).output

    traced.send(used.spans)
    assert set(ids(traced.runs())) == {broken.id.hex(), "used"}
    assert traced.totals()["runs"] == 2


def test_a_private_models_cost_is_unknown_until_an_admin_prices_it(traced, cli):
    model = unique("private")
    trace = order_lookup("mixed")
    named = {"llm.model_name": f"{model}-V2"}
    trace.model([user("Hi")], assistant("Hello"), trace.spans[0], (1000, 100), named)
    traced.send(trace.spans)
    assert "total_cost_usd" not in traced.trajectory("mixed")["final_metrics"]
    assert (traced.totals()["cost_usd"], traced.totals()["unpriced_runs"]) == (None, 1)

    cli.text("prices", "set", f"{model}-*", "--input", 2, "--output", 10)
    assert f"{model}-*" in cli.text("prices", "list")
    assert eventually(lambda: traced.totals()["cost_usd"]) == pytest.approx(0.003 + 0.0000555)
    cli.text("prices", "remove", f"{model}-*")
    eventually(lambda: traced.totals()["cost_usd"] is None)


def test_our_rates_agree_with_genai_prices_for_every_model():
    prices, compared = Prices(()), 0
    for provider in providers:
        for model in provider.models:
            for prompt in (5000, 200_000, 200_001, 900_000):
                usage = Usage(
                    input_tokens=prompt,
                    output_tokens=700,
                    cache_read_tokens=3000,
                    cache_write_tokens=500,
                )
                try:
                    theirs = calc_price(
                        usage,
                        model.id,
                        provider_id=provider.id,
                        genai_request_timestamp=to_datetime(NEW_YEAR),
                    )
                except LookupError:
                    continue
                ours = prices.cost(model.id, provider.id, NEW_YEAR, prompt, 700, 3000, 500)
                assert ours == pytest.approx(float(theirs.total_price)), model.id
                compared += 1
    assert compared > 2000


@pytest.mark.parametrize(
    ("model", "provider", "cost"),
    [
        ("gpt-4o", "", 2.5),
        ("openai/gpt-4o", "", 2.5),
        ("gpt-4o", "some-gateway", 2.5),
        ("gpt-4o-2024-08-06", "openai.chat", 2.5),
        ("deepseek-r1", "ollama", None),
        ("", "", None),
    ],
)
def test_models_are_priced_however_they_are_named(model, provider, cost):
    assert Prices(()).cost(model, provider, NEW_YEAR, 1_000_000, 0) == pytest.approx(cost)


def test_a_long_run_that_was_just_read_still_follows_its_spans_and_prices(traced, api):
    trace, model = long_run("long", 300), unique("private")
    root, check = trace.spans[0], f"/api/agents/{traced.agent}/sessions/long/check"
    trace.model([user("More?")], assistant("No."), root, more={"llm.model_name": model})
    traced.send(trace.spans)
    assert traced.trajectory("long") == (first := traced.trajectory("long"))
    assert api.get(check) == api.get(check)
    assert "total_cost_usd" not in first["final_metrics"]
    api.put(f"/api/prices/{model}", {"input": 1, "output": 1})
    assert traced.trajectory("long")["final_metrics"]["total_cost_usd"] > 0
    # As many spans as before, since one that ends later takes its namesake's place.
    root.end_time_unix_nano, root.status.code = root.end_time_unix_nano + 1, 2
    traced.send([root])
    for read in (traced.trajectory("long"), api.get(check)["trajectory"]):
        assert read["extra"]["error"] == "the span has the status ERROR"
