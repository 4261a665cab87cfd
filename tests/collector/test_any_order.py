"""However a session's spans arrive, the result is the same, and its totals are its trajectory's."""

from hypothesis import given, settings
from hypothesis import strategies as st

from evalkit.domain.atif import read_atif
from tests.support.server import unique
from tests.support.spans import NEW_YEAR, SECOND, Trace, Traced, assistant, result, user


def converse(random, trace, parent, history, repeats, depth=0):
    """Some rounds of tool calls and then an answer, recorded in any of the usual odd ways."""
    for rounds_left in range(random.randrange(3), -1, -1):
        calls = [
            (f"call-{random.getrandbits(64)}", random.choice(["find", "hold"]), {"n": n})
            for n in range(random.randrange(1, 3) if rounds_left else 0)
        ]
        reply = assistant(None if calls else f"Answer {len(history)}.", *calls)
        tokens = (random.randrange(1, 900), random.randrange(1, 90))
        response = {"gen_ai.response.id": f"chatcmpl-{len(trace.spans)}-{trace.id.hex()}"}
        span = trace.model(history, reply, parent, tokens, response)
        if random.random() < 0.3:
            trace.model([], None, span, tokens, name="sdk")
        if random.random() < 0.3:
            repeats.append(repeat := Trace(span.start_time_unix_nano))
            repeat.model(history, reply, None, tokens, response, name="second")
        history.append(reply)
        for call_id, name, arguments in calls:
            history.append(result(call_id, "done"))
            if random.random() < 0.8:
                with_id = {"tool.id": call_id if random.random() < 0.5 else None}
                status = {"code": 2 if random.random() < 0.2 else 0}
                tool = trace.tool(name, arguments, "done", parent, with_id, status=status)
                if depth < 2 and random.random() < 0.3:
                    inner = trace.agent(random.choice([None, "sub-agent's own"]), parent=tool)
                    converse(random, trace, inner, [user("Help.")], repeats, depth + 1)


def session_spans(random):
    history, traces = [], []
    for turn in range(random.randrange(1, 4)):
        traces.append(trace := Trace(NEW_YEAR + turn * 1000 * SECOND))
        history.append(user(question := random.choice(["yes", "And then?"])))
        root = trace.agent("chat", question if random.random() < 0.5 else None)
        if random.random() < 0.3:
            trace.tool("load_profile", {}, "profile", root)
        converse(random, trace, root, history, traces)
    return [span for trace in traces for span in trace.spans]


def every_step(trajectory):
    yield from trajectory["steps"]
    for subagent in trajectory.get("subagent_trajectories", ()):
        yield from every_step(subagent)


@settings(max_examples=25)
@given(random=st.randoms(use_true_random=True))
def test_order_batching_and_duplicates_change_nothing(api, random):
    spans = session_spans(random)
    at_once, scattered = (
        Traced(api, api.post("/api/agents", {"name": unique("agent")})["ref"]) for _ in range(2)
    )
    at_once.send(spans)
    shuffled = spans + random.sample(spans, len(spans) // 3)
    random.shuffle(shuffled)
    while shuffled:
        size = random.choice([1, 2, 5, 20])
        scattered.send(shuffled[:size])
        del shuffled[:size]

    [run], trajectory = at_once.runs(), at_once.trajectory("chat")
    assert scattered.runs() == [run]
    assert scattered.trajectory("chat") == trajectory == read_atif(trajectory)
    steps, totals = list(every_step(trajectory)), trajectory["final_metrics"]
    results = [r for step in steps for r in step.get("observation", {}).get("results", ())]
    assert run["spans"] == len(spans)
    assert run["llm_calls"] == sum(span.name == "chat" for span in spans)
    assert run["llm_calls"] == sum(step.get("llm_call_count", 0) for step in steps)
    assert run["tool_calls"] == sum(len(step.get("tool_calls", ())) for step in steps)
    assert run["tool_errors"] == sum("error" in r.get("extra", {}) for r in results)
    for name in ("prompt_tokens", "completion_tokens", "cost_usd"):
        assert run[name] == totals[f"total_{name}"]
    turns = sum(span.name == "assistant" and not span.parent_span_id for span in spans)
    assert sum(step["source"] == "user" for step in trajectory["steps"]) == turns
    at_once.http.close()
    scattered.http.close()
