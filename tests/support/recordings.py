"""The recorded runs in tests/recordings, and trajectories in the terms of their truth.json."""

import json
from functools import cached_property
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evalkit.collector.otlp.json_format import to_protobuf

TOKENS = ("prompt_tokens", "completion_tokens", "cached_tokens")


# Their `create_agent` span is a trace of its own, with no session id, which is no run.
_TRACE_THEIR_SET_UP = ("autogen_oi", "openllmetry_langchain")


class Recording:
    def __init__(self, folder):
        self.folder, self.name = folder, folder.name
        self.prefix = self.name.partition("-")[0]

    @cached_property
    def truth(self):
        return json.loads((self.folder / "truth.json").read_bytes())

    @property
    def run_id(self):
        return self.truth["session_id"] or self.truth["trace_ids"][0]

    @property
    def set_up_traces(self):
        return self.truth["traces_without_session_id"] if self.prefix in _TRACE_THEIR_SET_UP else []

    def requests(self):
        """As they were sent: each one's body, route and content type."""
        for route, pattern in (("/v1/traces", "export-*"), ("/v1/logs", "logs-*")):
            for file in sorted(self.folder.glob(pattern)):
                encoding = "json" if file.suffix == ".json" else "x-protobuf"
                yield file.read_bytes(), route, f"application/{encoding}"

    def single_spans(self):
        """An export for each span."""
        for body, route, content_type in self.requests():
            if route != "/v1/traces":
                continue
            if content_type.endswith("json"):
                body = to_protobuf(ExportTraceServiceRequest, body)
            for sent in ExportTraceServiceRequest.FromString(body).resource_spans:
                for scoped in sent.scope_spans:
                    for span in scoped.spans:
                        alone = {"scope": scoped.scope, "spans": [span]}
                        share = {"resource": sent.resource, "scope_spans": [alone]}
                        yield ExportTraceServiceRequest(resource_spans=[share]).SerializeToString()

    def expected(self):
        """The truth, less what the instrumentation did not export."""
        truth = self.truth
        calls, replies = truth["tool_calls"], truth["llm_replies"]
        facts = {key: truth[key] for key in ("user_messages", "final_answer", "llm_calls", *TOKENS)}
        facts["reasoning"] = " ".join(truth["reasoning"]).split()
        facts["trace_ids"] = sorted(set(truth["trace_ids"]) - set(self.set_up_traces))
        facts |= {f"tool_calls.{key}": [call[key] for call in calls] for key in _CALL_PARTS}
        facts["tool_calls.result"] = [_comparable(text) for text in facts["tool_calls.result"]]
        facts["llm_replies.text"] = [(reply["text"] or "").strip() for reply in replies]
        for key in ("tool_call_ids", *TOKENS):
            facts[f"llm_replies.{key}"] = [reply[key] for reply in replies]
        return {key: value for key, value in facts.items() if self.exports(key)}

    def exports(self, field):
        missing = list(self.truth["not_in_spans"])
        if "final_answer" in missing:
            missing.append("llm_replies.text")
        return {field, *field.split(".")}.isdisjoint(missing)

    def found_in(self, trajectory):
        """What `trajectory` has for each field of `expected`."""
        main, totals = trajectory["steps"], trajectory["final_metrics"]
        replies = [step for step in in_order(trajectory) if step.get("llm_call_count")]
        calls = list(tool_calls(trajectory))
        issued = {i for reply in self.truth["llm_replies"] for i in reply["tool_call_ids"]}
        facts = {
            "user_messages": [step["message"] for step in main if step["source"] == "user"],
            "final_answer": main[-1]["message"].strip(),
            "llm_calls": sum(step["llm_call_count"] for step in replies),
            "reasoning": " ".join(step.get("reasoning_content", "") for step in replies).split(),
            "trace_ids": sorted(trajectory["extra"]["trace_ids"]),
            "llm_replies.text": [
                step["extra"].get("reply", step["message"]).strip() for step in replies
            ],
            "llm_replies.tool_call_ids": [
                [c["tool_call_id"] for c in step.get("tool_calls", ()) if issued]
                for step in replies
            ],
        }
        facts |= {f"tool_calls.{key}": [call[key] for call in calls] for key in _CALL_PARTS}
        # The truth gives no result for a handoff or for a tool that raised.
        unstated = {n for n, call in enumerate(self.truth["tool_calls"]) if call["result"] is None}
        facts["tool_calls.result"] = [
            None if n in unstated else _comparable(call["result"]) for n, call in enumerate(calls)
        ]
        for key in TOKENS:
            facts[key] = totals.get(f"total_{key}", 0)
            facts[f"llm_replies.{key}"] = [s.get("metrics", {}).get(key, 0) for s in replies]
        return {key: facts[key] for key in self.expected()}


_CALL_PARTS = ("name", "arguments", "result", "error")

RECORDINGS = [
    Recording(truth.parent)
    for truth in sorted((Path(__file__).parents[1] / "recordings").glob("*/truth.json"))
]


def in_order(trajectory):
    """Every step; a sub-agent's follow the step that called it."""
    for step in trajectory["steps"]:
        yield step
        for result in step.get("observation", {}).get("results", ()):
            for subagent in _called(trajectory, result):
                yield from in_order(subagent)


def tool_calls(trajectory):
    for step in trajectory["steps"]:
        results = {r["source_call_id"]: r for r in step.get("observation", {}).get("results", ())}
        for call in step.get("tool_calls", ()):
            result = results.get(call["tool_call_id"], {})
            yield {
                "name": call["function_name"],
                "arguments": call["arguments"],
                "result": result.get("content"),
                "error": "error" in result.get("extra", {}),
            }
            for subagent in _called(trajectory, result):
                yield from tool_calls(subagent)


def _called(trajectory, result):
    wanted = {ref["trajectory_id"] for ref in result.get("subagent_trajectory_ref", ())}
    return [s for s in trajectory.get("subagent_trajectories", ()) if s["trajectory_id"] in wanted]


def _comparable(text):
    """Frameworks write a tool's JSON out again, with their own spacing."""
    try:
        return json.loads(text)
    except (TypeError, ValueError):
        return text and text.strip()
