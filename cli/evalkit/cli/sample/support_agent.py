"""A shop's support agent and its experiment. Change either, and run this file again.

With SAMPLE_MODEL and SAMPLE_BASE_URL (and SAMPLE_API_KEY) it calls that model. Otherwise a few
scripted rules stand in for one. The tools, the spans and the scores are real both ways.
"""

import json
import os
import re
import uuid
from collections.abc import Callable
from typing import Any

import httpx
from opentelemetry import trace

from evalkit.sdk import run_experiment, tracing

Message = dict[str, Any]

MODEL, BASE_URL = os.environ.get("SAMPLE_MODEL"), os.environ.get("SAMPLE_BASE_URL")
PROMPT = (
    "You help a shop's customers. Look an order up before you speak of it. Refund an order only if "
    "it is lost, or was delivered at most 30 days ago. Give amounts like 12 EUR."
)
ORDERS: dict[str, dict[str, Any]] = {
    "A-1": {"item": "kettle", "eur": 40, "status": "lost"},
    "A-2": {"item": "lamp", "eur": 25, "status": "shipped", "arrives": "Friday"},
    "A-3": {"item": "rug", "eur": 90, "status": "delivered", "days_ago": 3},
    "A-4": {"item": "chair", "eur": 120, "status": "delivered", "days_ago": 75},
}

tracer = trace.get_tracer("support-agent")


def lookup_order(id: str) -> dict[str, Any]:
    """Find an order by its id, such as A-1."""
    if id not in ORDERS:
        raise LookupError(f"there is no order {id}")
    return ORDERS[id]


def refund(id: str) -> dict[str, Any]:
    """Pay an order back."""
    return {"refunded_eur": lookup_order(id)["eur"], "arrives_within_days": 5}


TOOLS: dict[str, Callable[..., Any]] = {"lookup_order": lookup_order, "refund": refund}


def ask(question: str) -> str:
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    with tracer.start_as_current_span("support", attributes={"openinference.span.kind": "AGENT"}):
        for _ in range(8):
            messages.append(reply := call_model(messages))
            if not reply.get("tool_calls"):
                return reply.get("content") or ""
            messages += map(call_tool, reply["tool_calls"])
        raise RuntimeError("the model was still calling tools after 8 rounds")


def call_model(messages: list[Message]) -> Message:
    kind = {"openinference.span.kind": "LLM", "llm.model_name": MODEL or "scripted"}
    with tracer.start_as_current_span("chat", attributes=kind) as span:
        describe(span, "llm.input_messages", messages)
        reply, usage = real_model(messages) if MODEL else (scripted_model(messages), {})
        describe(span, "llm.output_messages", [reply])
        for name in ("prompt", "completion"):
            if f"{name}_tokens" in usage:
                span.set_attribute(f"llm.token_count.{name}", usage[f"{name}_tokens"])
        return reply


def call_tool(call: Message) -> Message:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    kind = {"openinference.span.kind": "TOOL", "tool.name": name, "tool.id": call["id"]}
    with tracer.start_as_current_span(name, attributes=kind | {"input.value": arguments}) as span:
        try:
            result = json.dumps(TOOLS[name](**json.loads(arguments)))
        except (LookupError, TypeError, ValueError) as error:
            span.set_status(trace.StatusCode.ERROR, str(error))
            result = json.dumps({"error": str(error)})
        span.set_attribute("output.value", result)
    return {"role": "tool", "tool_call_id": call["id"], "content": result}


def describe(span: trace.Span, prefix: str, messages: list[Message]) -> None:
    """Put messages on a span in the OpenInference convention."""
    for index, message in enumerate(messages):
        fields = {key: message.get(key) for key in ("role", "content", "tool_call_id")}
        for number, call in enumerate(message.get("tool_calls") or ()):
            fields[f"tool_calls.{number}.tool_call.id"] = call["id"]
            for key in ("name", "arguments"):
                fields[f"tool_calls.{number}.tool_call.function.{key}"] = call["function"][key]
        span.set_attributes({f"{prefix}.{index}.message.{k}": v for k, v in fields.items() if v})


def real_model(messages: list[Message]) -> tuple[Message, dict[str, int]]:
    schema = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
    tools = [
        {
            "type": "function",
            "function": {"name": n, "description": t.__doc__, "parameters": schema},
        }
        for n, t in TOOLS.items()
    ]
    key = os.environ.get("SAMPLE_API_KEY")
    reply = httpx.post(
        f"{BASE_URL}/chat/completions",
        json={"model": MODEL, "messages": messages, "tools": tools},
        headers={"authorization": f"Bearer {key}"} if key else {},
        timeout=300,
    )
    body = reply.raise_for_status().json()
    return body["choices"][0]["message"], body.get("usage") or {}


def scripted_model(messages: list[Message]) -> Message:
    """It has a flaw for the experiment to find: it forgets the limit of 30 days."""
    question = messages[1]["content"]
    if not (ids := re.findall(r"[A-Z]-\d+", question)):
        return says("Which order is this about? Its id looks like A-1.")
    if messages[-1]["role"] == "user":
        return calls("lookup_order", ids[0])
    result = json.loads(messages[-1]["content"])
    if "error" in result:
        return says(f"I cannot find order {ids[0]}. Please check the id.")
    if "refunded_eur" in result:
        return says(f"I have refunded {result['refunded_eur']} EUR. It arrives within five days.")
    if result["status"] == "shipped":
        return says(f"Your {result['item']} is on its way and arrives on {result['arrives']}.")
    if re.search("refund|money back", question):
        return calls("refund", ids[0])
    return says(f"Your {result['item']} cost {result['eur']} EUR and is {result['status']}.")


def says(text: str) -> Message:
    return {"role": "assistant", "content": text}


def calls(name: str, id: str) -> Message:
    function = {"name": name, "arguments": json.dumps({"id": id})}
    return {"role": "assistant", "tool_calls": [{"id": uuid.uuid4().hex, "function": function}]}


if __name__ == "__main__":
    tracing.register(agent="sample")
    result = run_experiment(
        dataset="support-judged" if MODEL else "support",
        agent="sample",
        task=lambda input: ask(input["question"]),
        concurrency=4,
        judge_model=MODEL,
        judge_base_url=BASE_URL,
    )
    print(result.experiment_id)
