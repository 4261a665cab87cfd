import json

import pytest

from evalkit.collector.mapping import payloads
from evalkit.collector.mapping.messages import Call, Message, Result, as_reply, read_messages

ARGUMENTS = {"id": "A-1"}
FUNCTION = {"name": "get_order", "arguments": ARGUMENTS}
LANGCHAIN_REPLY = {
    "content": "Looking.",
    "tool_calls": [{"id": "c1", "name": "get_order", "args": ARGUMENTS}],
}


def saying(*parts, role="assistant", key="content"):
    return {"role": role, key: list(parts)}


REPLIES = {
    "openai chat": {
        "choices": [
            {"message": {"content": "Looking.", "tool_calls": [{"id": "c1", "function": FUNCTION}]}}
        ]
    },
    "openai responses": {
        "output": [
            saying({"type": "output_text", "text": "Looking."}),
            {"type": "function_call", "id": "item", "call_id": "c1", **FUNCTION},
        ]
    },
    "anthropic": saying(
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "c1", "name": "get_order", "input": ARGUMENTS},
    ),
    "gemini": {
        "content": saying(
            {"text": "Looking."},
            {"function_call": {"id": "c1", "name": "get_order", "args": ARGUMENTS}},
            role="model",
            key="parts",
        )
    },
    "bedrock": saying(
        {"text": "Looking."},
        {"toolUse": {"toolUseId": "c1", "name": "get_order", "input": ARGUMENTS}},
    ),
    "gen_ai": saying(
        {"type": "text", "content": "Looking."},
        {"type": "tool_call", "id": "c1", **FUNCTION},
        key="parts",
    ),
    "vercel": saying(
        {"type": "text", "text": "Looking."},
        {"type": "tool-call", "toolCallId": "c1", "toolName": "get_order", "input": ARGUMENTS},
    ),
    "haystack": saying(
        {"text": "Looking."},
        {"tool_call": {"id": "c1", "tool_name": "get_order", "arguments": ARGUMENTS}},
    ),
    "langchain": {"type": "constructor", "id": ["AIMessage"], "kwargs": LANGCHAIN_REPLY},
    "listed twice": saying({"type": "tool_use", "id": "c1", **FUNCTION}, key="contents")
    | LANGCHAIN_REPLY,
}


@pytest.mark.parametrize("shape", REPLIES)
def test_a_reply_reads_the_same_in_every_shape(shape):
    reply = as_reply(read_messages(REPLIES[shape], "assistant"))

    assert reply == Message("assistant", "Looking.", calls=(Call("c1", "get_order", ARGUMENTS),))


@pytest.mark.parametrize(
    "part",
    [
        {"type": "thinking", "thinking": "Hmm."},
        {"type": "reasoning", "content": "Hmm."},
        {"type": "reasoning", "summary": [{"text": "Hmm."}]},
        {"thought": True, "text": "Hmm."},
        {"reasoningContent": {"reasoningText": {"text": "Hmm."}}},
        {"reasoning": {"reasoning_text": "Hmm."}},
    ],
)
def test_reasoning_is_kept_out_of_the_text(part):
    assert read_messages(saying(part, {"text": "Yes."}), "user") == [
        Message("assistant", "Yes.", "Hmm.")
    ]


@pytest.mark.parametrize(
    ("message", "failed"),
    [
        ({"role": "tool", "tool_call_id": "c1", "content": "gone"}, False),
        ({"type": "tool", "tool_call_id": "c1", "content": "gone", "status": "error"}, True),
        ({"type": "function_call_output", "call_id": "c1", "output": "gone"}, False),
        (saying({"type": "tool_call_response", "id": "c1", "result": "gone"}, role="user"), False),
        (
            saying({"type": "tool_result", "tool_use_id": "c1", "content": "gone", "is_error": 1}),
            True,
        ),
        (saying({"toolResult": {"toolUseId": "c1", "content": [{"text": "gone"}]}}), False),
        (
            saying({"tool_call_result": {"origin": {"id": "c1"}, "result": "gone", "error": True}}),
            True,
        ),
    ],
)
def test_a_result_is_tied_to_its_call_and_is_nobodys_text(message, failed):
    [read] = read_messages([message], "user")

    assert (read.text, read.results) == ("", (Result("c1", "", "gone", failed),))


@pytest.mark.parametrize("content", [None, {"type": "function", "function": {"name": "get_order"}}])
def test_a_tool_message_with_no_content_or_with_a_definition_is_no_result(content):
    assert read_messages([{"role": "tool", "content": content}], "user") == [Message("tool")]


def test_a_requests_system_prompt_comes_first_and_media_leaves_a_mark():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    request = {"messages": [saying({"text": "This one?"}, picture, role="user")], "system": "Help."}

    assert read_messages(request, "user") == [
        Message("system", "Help."),
        Message("user", "This one?\n[image]"),
    ]


@pytest.mark.parametrize(
    ("returned", "failed"),
    [
        ("gone", False),
        ({"type": "tool", "data": {"tool_call_id": "c1", "content": "gone"}}, False),
        ({"type": "error-text", "value": "gone"}, True),
        ({"content": [{"type": "text", "text": "gone"}], "isError": True}, True),
        ({"id": "c1", "name": "get_order", "response": "gone"}, False),
        (
            {"blocks": [{"text": "gone"}], "is_error": True}
            | dict.fromkeys(["tool_name", "raw_input", "raw_output"]),
            True,
        ),
    ],
)
def test_a_frameworks_wrapping_is_taken_off_a_result(returned, failed):
    assert payloads.result_of(json.dumps(returned)) == ("gone", failed)


@pytest.mark.parametrize(
    "own", ['{"result": 4}', '{"content": "a", "title": "b"}', '{"error": null}', "[]", "[1] x"]
)
def test_a_tools_own_json_is_left_alone(own):
    assert payloads.result_of(own) == (own, False)


@pytest.mark.parametrize(
    "text",
    ['{"messages": []}', "{'a': 1}", "Stop(result='a')", "[Doc(id=1)]", "<app.Run object at 0x1>"],
)
def test_a_serialised_object_is_not_prose(text):
    assert payloads.prose(text) is None


@pytest.mark.parametrize("text", ["Yes (mostly).", "f(x=2) is 4", "[1] A source", "<b>Yes</b>"])
def test_prose_is_kept_whether_or_not_it_was_json_encoded(text):
    assert payloads.prose(text) == payloads.prose(json.dumps(text)) == text
