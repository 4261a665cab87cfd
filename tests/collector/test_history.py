"""Each prompt repeats the conversation, more or less faithfully. Only what is new makes steps."""

from tests.support.spans import NEW_YEAR, SECOND, Trace, assistant, result, trajectory_of, user

SYSTEM = {"role": "system", "content": "Help."}
LOOK_UP = assistant(None, ("c1", "get_order", {"id": "A-1"}))


def turns(*calls):
    """A trace for each prompt and its reply."""
    traces = [Trace(NEW_YEAR + number * 60 * SECOND) for number in range(len(calls))]
    for trace, (prompt, reply) in zip(traces, calls, strict=True):
        trace.model(prompt, reply, trace.agent("chat"))
    return trajectory_of(*traces)


def one_turn(*calls, question=None, answer=None):
    trace = Trace()
    root = trace.agent("chat", question, answer)
    for prompt, reply in calls:
        trace.model(prompt, reply, root)
    return trajectory_of(trace)


def said(trajectory):
    return [f"{step['source']}: {step['message']}" for step in trajectory["steps"]]


def test_yes_twice_is_two_messages():
    history = [
        SYSTEM,
        user("yes"),
        assistant("Sure?"),
        user("yes"),
        assistant("Sure?"),
        user("yes"),
    ]
    calls = [(history[:2], history[2]), (history[:4], history[4]), (history, assistant("Done."))]

    assert said(turns(*calls)) == said(one_turn(*calls))
    assert said(turns(*calls)) == [
        "system: Help.",
        *["user: yes", "agent: Sure?"] * 2,
        "user: yes",
        "agent: Done.",
    ]


def test_yes_twice_is_two_messages_when_no_history_is_sent():
    call = ([user("yes")], assistant("Done."))

    assert said(turns(call, call)) == ["user: yes", "agent: Done."] * 2


def test_a_prompt_that_is_sent_again_within_a_turn_adds_nothing():
    trajectory = one_turn(([user("Hi")], assistant("Hel")), ([user("Hi")], assistant("Hello.")))

    assert said(trajectory) == ["user: Hi", "agent: Hel", "agent: Hello."]


def test_a_sliding_window_loses_and_repeats_nothing():
    history = [say(f"{n}") for n in range(5) for say in (user, lambda n: assistant(f"Noted {n}."))]
    calls = [([SYSTEM, *history[max(0, n - 3) : n]], history[n]) for n in range(1, 10, 2)]

    assert said(turns(*calls))[1:] == [
        line for n in range(5) for line in (f"user: {n}", f"agent: Noted {n}.")
    ]


def test_a_summary_in_place_of_old_messages_is_a_compaction():
    history = [user("A-1?"), assistant("Shipped."), user("B-2?"), assistant("Lost."), user("C-3?")]
    compacted = [user("Summary: the first order is on its way."), *history[3:]]

    trajectory = turns(
        (history[:1], history[1]), (history[:3], history[3]), (compacted, assistant("Packed."))
    )

    assert said(trajectory)[4:] == [
        "system: Summary: the first order is on its way.",
        "user: C-3?",
        "agent: Packed.",
    ]
    assert trajectory["steps"][4]["extra"] == {"context_management": {"type": "compaction"}}


def test_a_summary_in_place_of_all_messages_is_kept_in_the_role_it_was_sent_in():
    """Nothing tells it from a user who sends two messages to an agent that keeps no history."""
    compacted = [SYSTEM, user("Summary: the first order is on its way."), user("B-2?")]

    trajectory = turns(
        ([SYSTEM, user("A-1?")], assistant("Shipped.")), (compacted, assistant("Lost."))
    )

    assert said(trajectory)[3:] == [
        "user: Summary: the first order is on its way.",
        "user: B-2?",
        "agent: Lost.",
    ]


def test_a_conversation_under_way_is_copied_context_and_counts_no_calls():
    before = [user("A-1?"), LOOK_UP, result("c1", "shipped"), assistant("Shipped."), user("B-2?")]

    steps = turns((before, assistant("Lost.")))["steps"]

    assert [(s["message"], s.get("is_copied_context"), s.get("llm_call_count")) for s in steps] == [
        ("A-1?", True, None),
        ("", True, 0),
        ("Shipped.", True, 0),
        ("B-2?", None, None),
        ("Lost.", None, 1),
    ]
    assert steps[1]["observation"]["results"][0]["content"] == "shipped"


def test_repeats_in_a_conversation_under_way_are_all_kept_once():
    history = [user("yes"), assistant("Sure?")] * 3 + [user("yes")]

    trajectory = turns((history[:5], history[5]), (history, assistant("Done.")))

    assert said(trajectory) == [*["user: yes", "agent: Sure?"] * 3, "user: yes", "agent: Done."]


def test_a_turn_whose_spans_were_lost_is_copied_from_the_next_prompt():
    lost = [user("A-1?"), LOOK_UP, result("c1", "shipped"), assistant("Shipped.")]
    history = [user("Hi"), assistant("Hello."), *lost, user("Thanks")]

    steps = turns((history[:1], history[1]), (history, assistant("Welcome.")))["steps"]

    assert [s["message"] for s in steps if s.get("is_copied_context")] == ["A-1?", "", "Shipped."]
    assert len(steps) == 7


def test_a_reply_that_its_span_left_out_is_taken_from_the_next_prompt():
    history = [user("A-1?"), LOOK_UP, result("c1", "shipped")]

    steps = one_turn((history[:1], None), (history, assistant("Shipped.")))["steps"]

    assert steps[1]["tool_calls"][0]["arguments"] == {"id": "A-1"}
    assert (len(steps), steps[1]["observation"]["results"][0]["content"]) == (3, "shipped")


def test_tool_calls_that_are_retold_to_the_next_agent_are_not_the_users():
    retold = [user("A-1?"), user("For context: support called `get_order`.")]

    trajectory = one_turn((retold[:1], LOOK_UP), (retold, assistant("Shipped.")))

    assert said(trajectory)[2:] == [f"system: {retold[1]['content']}", "agent: Shipped."]


def test_the_user_may_name_a_tool_once_the_agent_has_answered():
    history = [user("A-1?"), LOOK_UP, result("c1", "x"), assistant("No."), user("Try `get_order`.")]

    trajectory = one_turn(
        (history[:1], LOOK_UP), (history[:3], history[3]), (history, assistant("Shipped."))
    )

    assert said(trajectory)[3] == "user: Try `get_order`."


def test_the_roots_words_replace_the_prompt_and_reminders_are_the_systems():
    history = [user("Task: A-1?"), LOOK_UP, result("c1", "shipped"), user("Turn 2 of 20.")]

    trajectory = one_turn(
        (history[:1], LOOK_UP),
        (history, assistant("Final answer: Shipped.")),
        question="A-1?",
        answer="Shipped.",
    )

    assert said(trajectory) == ["user: A-1?", "agent: ", "system: Turn 2 of 20.", "agent: Shipped."]
    assert trajectory["steps"][0]["extra"]["prompt"] == "Task: A-1?"
    assert trajectory["steps"][3]["extra"]["reply"] == "Final answer: Shipped."


def test_a_reply_that_is_begun_for_the_model_leaves_the_question_the_users():
    history = [user("A-1?"), assistant('{"late": true}'), user("B-2?")]

    steps = turns(
        ([*history[:1], assistant("{")], assistant('"late": true}')),
        ([*history, assistant("{")], assistant('"late": false}')),
    )["steps"]

    assert [(s["source"], s["message"], s.get("is_copied_context")) for s in steps] == [
        ("user", "A-1?", None),
        ("agent", '"late": true}', None),
        ("user", "B-2?", None),
        ("agent", '"late": false}', None),
    ]
    assert steps[1]["extra"]["prefill"] == "{"


def test_checks_before_and_after_the_reply_change_neither_the_question_nor_the_answer():
    trajectory = one_turn(
        ([user("Is this on topic? A-1?")], assistant("Yes.")),
        ([user("A-1?")], assistant("Shipped.")),
        ([SYSTEM], assistant("Polite.")),
        question="A-1?",
        answer="Shipped.",
    )

    assert [line for line in said(trajectory) if line.startswith("user")] == ["user: A-1?"]
    assert said(trajectory)[-2:] == ["agent: Polite.", "agent: Shipped."]
