"""Tool spans enrich the calls that the model made, and each call counts once."""

import pytest

from evalkit.domain import trajectories
from tests.support.experiments import one_database
from tests.support.recordings import tool_calls
from tests.support.spans import Trace, assistant, result, trajectory_of, user

FAILED = {"code": 2, "message": "no such order\nTraceback (most recent call last):\n  File"}
QUESTION = [user("A-1?")]
LOOK_UP = assistant(None, ("c1", "get_order", {"id": "A-1"}))


def asking(reply=LOOK_UP):
    trace = Trace()
    root = trace.agent("chat")
    return trace, root, trace.model(QUESTION, reply, root)


def calls_of(trace, **options):
    calls = tool_calls(trajectory_of(trace, **options))
    return [(call["name"], call["result"], call["error"]) for call in calls]


def test_parallel_runs_without_ids_are_paired_by_their_arguments():
    trace, root, _ = asking(assistant(None, ("c1", "get", {"id": 1}), ("c2", "get", {"id": 2})))
    trace.tool("get", {"id": 2}, "second", root)
    trace.tool("get", {"id": 1}, "first", root)

    assert calls_of(trace) == [("get", "first", False), ("get", "second", False)]


@pytest.mark.parametrize("title", ["Get order", "getOrder", "get_order.__call__"])
def test_a_span_that_spells_the_tool_another_way_is_the_same_call(title):
    trace, root, _ = asking()
    trace.tool(title, {"id": "A-1"}, "shipped", root)

    assert calls_of(trace) == [("get_order", "shipped", False)]


def test_a_run_that_no_model_asked_for_is_a_call_of_its_own():
    trace, root, _ = asking()
    trace.tool("get_orders", {}, "all", root)

    assert calls_of(trace) == [("get_order", None, False), ("get_orders", "all", False)]


@pytest.mark.parametrize(("attempts", "failed"), [([FAILED], True), ([FAILED, None], False)])
def test_the_last_attempt_within_a_tools_span_says_whether_it_failed(attempts, failed):
    trace, root, _ = asking()
    outer = trace.tool("get_order", {"id": "A-1"}, "what it said", root)
    for status in attempts:
        trace.tool("get_order", {"id": "A-1"}, None, outer, status=status)

    assert calls_of(trace) == [("get_order", "what it said", failed)]


@pytest.mark.parametrize("output", [None, "{}", '{"output": null}'])
def test_a_tool_that_raised_has_its_error_as_its_result(output):
    trace, root, _ = asking()
    trace.tool("get_order", {"id": "A-1"}, output, root, status=FAILED)

    assert calls_of(trace) == [("get_order", "no such order", True)]


def test_a_mapping_can_name_the_attribute_that_marks_a_failure():
    mapping = {"extends": "auto", "rules": [{"like": "openinference.tool", "error": "app.fault"}]}
    trace, root, _ = asking()
    trace.tool("get_order", {"id": "A-1"}, None, root, {"app.fault": "timed out"})

    assert calls_of(trace, mapping=mapping) == [("get_order", "timed out", True)]


@pytest.mark.parametrize("doubled", [False, True])
def test_an_agent_that_takes_over_within_a_calls_span_makes_calls_of_its_own(doubled):
    transfer = assistant(None, ("c1", "transfer", {}))
    trace, _, call = asking(transfer)
    if doubled:
        trace.model(QUESTION, transfer, call, name="client")
    trace.tool("transfer", {}, "ok", call)
    trace.model([*QUESTION, transfer, result("c1", "ok")], assistant("Hello."), call, (150, 10))

    trajectory = trajectory_of(trace)

    assert [step["message"] for step in trajectory["steps"]] == ["A-1?", "", "Hello."]
    assert trajectory["final_metrics"]["total_prompt_tokens"] == 250


def test_a_model_span_around_a_whole_tool_loop_is_only_its_sum():
    trace = Trace()
    loop = trace.model(QUESTION, LOOK_UP, tokens=(250, 20), name="loop")
    trace.model(QUESTION, LOOK_UP, loop)
    trace.tool("get_order", {"id": "A-1"}, "shipped", loop)
    trace.model([*QUESTION, LOOK_UP, result("c1", "shipped")], assistant("Yes."), loop, (150, 10))

    assert trajectory_of(trace)["final_metrics"]["total_prompt_tokens"] == 250
    assert calls_of(trace) == [("get_order", "shipped", False)]


def test_a_nameless_subagent_is_named_after_its_tool_and_not_its_caller():
    trace, root, _ = asking()
    tool = trace.tool("get_order", {"id": "A-1"}, "shipped", root)
    trace.model([user("Find A-1.")], assistant("shipped"), tool)

    [subagent] = trajectory_of(trace)["subagent_trajectories"]

    assert subagent["agent"]["name"] == "get_order"
    assert "agent" not in subagent["steps"][-1]["extra"]


@pytest.mark.parametrize("with_spans", [True, False])
def test_parallel_calls_that_share_an_id_keep_their_own_results(with_spans):
    trace = Trace()
    root = trace.agent("chat")
    reply = assistant(None, ("stock", "stock", {"n": 0}), ("stock", "stock", {"n": 1}))
    trace.model([user("Go.")], reply, root)
    for n in (1, 0) if with_spans else ():
        trace.tool("stock", {"n": n}, f"has {n}", root, {"tool.id": "stock"})
    history = [user("Go."), reply, result("stock", "has 0"), result("stock", "has 1")]
    trace.model(history, assistant("Done."), root)

    results = trajectory_of(trace)["steps"][1]["observation"]["results"]

    assert [each["content"] for each in results] == ["has 0", "has 1"]


@pytest.mark.parametrize(
    "returned",
    [
        '{"type": "text", "value": "Dana", "label": "Name"}',
        '[{"type": "text", "text": "Returns take 5 days.", "url": "/faq", "score": 0.9}]',
    ],
)
def test_a_tools_own_json_that_looks_like_a_wrapping_is_kept_whole(returned):
    trace = Trace()
    trace.tool("search", {}, returned)

    assert trajectory_of(trace)["steps"][0]["observation"]["results"][0]["content"] == returned


def listed_and_read(traced, trace):
    """The run's calls as evaluators get them, once the list is seen to count the same."""
    traced.send(trace.spans)
    [run], trajectory = traced.runs(), traced.trajectory("chat")
    calls = trajectories.tool_calls(trajectory)
    assert (run["tool_calls"], run["tool_errors"]) == (
        len(calls),
        sum(bool(c.error) for c in calls),
    )
    return [(c.result, len(c.observed["extra"].get("failed_attempts", ()))) for c in calls]


@one_database
@pytest.mark.parametrize("more", [None, {"tool.id": "c1"}, {"tool.id": "the framework's own"}])
@pytest.mark.parametrize(("last", "read"), [(None, "shipped"), (FAILED, "no such order")])
def test_a_retried_tool_is_one_call_with_the_last_attempts_result(traced, more, last, read):
    trace, root, _ = asking()
    for status in (FAILED, FAILED, last):
        trace.tool(
            "get_order", {"id": "A-1"}, None if status else "shipped", root, more, status=status
        )

    assert listed_and_read(traced, trace) == [(read, 2)]


@one_database
@pytest.mark.parametrize("retried", [1, 2])
def test_of_two_calls_that_failed_the_arguments_tell_which_was_retried(traced, retried):
    trace, root, _ = asking(assistant(None, ("c1", "get", {"id": 1}), ("c2", "get", {"id": 2})))
    for number in (1, 2):
        trace.tool("get", {"id": number}, None, root, status=FAILED)
    trace.tool("get", {"id": retried}, "found", root)

    expected = [("found", 1) if n == retried else ("no such order", 0) for n in (1, 2)]
    assert listed_and_read(traced, trace) == expected


@one_database
@pytest.mark.parametrize("by", ["the model", "code", "code after a success"])
def test_a_second_run_that_is_no_retry_is_a_second_call(traced, by):
    trace, root, _ = asking(assistant("Looking.") if by == "code" else LOOK_UP)
    first = None if by == "code after a success" else FAILED
    trace.tool("get_order", {"id": "A-1"}, "first", root, status=first)
    if by == "the model":
        trace.model(QUESTION, assistant(None, ("c2", "get_order", {"id": "A-1"})), root)
    trace.tool("get_order", {"id": "A-1"}, "second", root)

    assert listed_and_read(traced, trace) == [("first", 0), ("second", 0)]
