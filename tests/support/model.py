"""A scripted OpenAI-compatible model on loopback, for judges and agents under test.

with MockModel() as model:
    model.script += [calls(("lookup", {"id": "A-1"})), "It shipped."]
    model.respond = lambda request: ruling("pass")   # once the script has run out
    ...  # point a client at model.url; what it sent is in model.requests
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

_ids = count(1)


@dataclass
class Raw:
    """A reply that is sent as it is. A body that is not text is sent as JSON."""

    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


def says(content, finish_reason="stop", usage=(100, 20), **message):
    return {
        "choices": [
            {
                "index": 0,
                "message": {"role": "assistant", "content": content, **message},
                "finish_reason": finish_reason,
            }
        ],
        "usage": {
            "prompt_tokens": usage[0],
            "completion_tokens": usage[1],
            "total_tokens": sum(usage),
        },
    }


def calls(*wanted):
    """Each is a tool's name and its arguments."""
    tool_calls = [
        {
            "id": f"call_{next(_ids)}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for name, arguments in wanted
    ]
    return says(None, "tool_calls", tool_calls=tool_calls)


def ruling(verdict, reason="Because."):
    """A judge's reply; `verdict` is "pass" or "fail"."""
    return json.dumps({"reason": reason, "verdict": verdict})


class MockModel(ThreadingHTTPServer):
    """A reply is text, what `says` or `calls` made, or a `Raw`. Any path is answered."""

    request_queue_size = 128

    def __init__(self, *script, respond=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = list(script)
        self.respond = respond or (lambda request: Raw({"error": "the script has run out"}, 418))
        self.requests = []
        self.headers = []
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        model = self.server
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        with model.lock:
            model.requests.append(request)
            model.headers.append(self.headers)
            reply = model.script.pop(0) if model.script else None
        reply = model.respond(request) if reply is None else reply
        if not isinstance(reply, Raw):
            reply = _completion(request, says(reply) if isinstance(reply, str) else reply)
        body = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        headers = {"content-type": "application/json", "content-length": len(body)} | reply.headers
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _completion(request, reply):
    head = {"id": f"chatcmpl-{next(_ids)}", "created": 1, "model": request.get("model")}
    if not request.get("stream"):
        return Raw(head | {"object": "chat.completion"} | reply)
    choice = reply["choices"][0]
    delta = dict(choice["message"])
    if "tool_calls" in delta:
        delta["tool_calls"] = [call | {"index": i} for i, call in enumerate(delta["tool_calls"])]
    choices = [{"index": 0, "delta": delta, "finish_reason": choice["finish_reason"]}]
    chunk = head | {"object": "chat.completion.chunk", "choices": choices, "usage": reply["usage"]}
    events = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"
    return Raw(events, headers={"content-type": "text/event-stream"})
