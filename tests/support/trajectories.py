"""Small ATIF documents for tests."""


def call(name, arguments=None, result="ok", error=None, **extra):
    return {
        "name": name,
        "arguments": arguments or {},
        "result": result,
        "error": error,
        "extra": extra,
    }


def trajectory(*calls, answer="Done.", metrics=None, **root):
    """A question, an agent step for each call or tool name, and the answer."""
    steps = [{"source": "user", "message": "Where is A-1?"}]
    for index, each in enumerate(call(c) if isinstance(c, str) else c for c in calls):
        made = {
            "function_name": each["name"],
            "arguments": each["arguments"],
            "extra": each["extra"],
        }
        result = {"content": each["result"], "extra": {"error": each["error"]}}
        steps.append(
            {
                "source": "agent",
                "message": "",
                "tool_calls": [made | {"tool_call_id": f"c{index}"}],
                "observation": {"results": [result | {"source_call_id": f"c{index}"}]},
            }
        )
    steps.append({"source": "agent", "message": answer})
    for index, step in enumerate(steps, 1):
        step["step_id"] = index
        if metrics and step["source"] == "agent":
            step["metrics"] = dict(metrics)
    agent = {"name": "support", "version": "1"}
    return {"schema_version": "ATIF-v1.8", "agent": agent, "steps": steps, **root}
