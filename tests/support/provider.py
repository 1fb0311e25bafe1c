"""A scripted model provider on loopback, for the real OpenAI and Anthropic SDKs.

    with Provider([Fault(429), "billing"]) as provider:
        project.run(env=provider.env)

A script is a list of steps, one per request, whose last step repeats. A step is the reply's text, a
`ToolCall`, a `Fault`, `HANG`, `DROP`, a `BrokenStream`, or a function from the request's body to one of
those. A dict of scripts by model name lets many tests share a server. The Responses API takes text, a
`ToolCall`, a `Fault`, `HANG` and `DROP`, or a list of events to stream as they are: see `response_events`.
Anthropic's Messages API takes all but lists. Its SDK needs `provider.anthropic_env`.

Both environments name `MODEL`, which the examples ask. It refuses the settings that today's hosted models
refuse, without using a step. Any other model takes them, as a self-hosted one does.
"""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG, DROP = object(), object()
MODEL = "scripted-model"

# The type and code of OpenAI's error body for each status.
ERRORS = {
    400: ("invalid_request_error", "context_length_exceeded", "The messages are too long for this model."),
    401: ("invalid_request_error", "invalid_api_key", "Incorrect API key provided."),
    404: ("invalid_request_error", "model_not_found", "The model does not exist."),
    429: ("requests", "rate_limit_exceeded", "Rate limit reached for requests."),
    500: ("server_error", None, "The server had an error while processing your request."),
    503: ("server_error", None, "The engine is currently overloaded, please try again later."),
}
ANTHROPIC_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


@dataclass
class Fault:
    status: int
    retry_after: object = None
    error: tuple | None = None
    error_code: str | None = None  # Anthropic's name for the cause

    @property
    def body(self):
        kind, code, message = self.error or ERRORS.get(self.status) or ERRORS[500]
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    @property
    def anthropic_body(self):
        kind = ANTHROPIC_ERRORS.get(self.status, "api_error")
        details = {"details": {"error_code": self.error_code}} if self.error_code else {}
        return {"type": "error", "error": {"type": kind, "message": self.body["error"]["message"]} | details}


NO_QUOTA = Fault(429, error=("insufficient_quota", "insufficient_quota", "You exceeded your current quota."))
# Anthropic's. Only its code tells it from a rate limit.
SPEND_LIMIT = Fault(429, error_code="enforced_spend_limit_reached")


def refusal(path, body):
    """The `Fault` that a current hosted model gives this request, if any."""

    def refuse(code, message):
        return Fault(400, error=("invalid_request_error", code, message))

    if not body.get("model"):
        return refuse(None, "you must provide a model parameter")
    if body["model"] != MODEL:
        return None
    sampling = [name for name in ("temperature", "top_p", "top_k") if body.get(name) not in (None, 1)]
    if path == "/v1/messages":
        if "max_tokens" not in body:
            return refuse(None, "max_tokens: Field required")
        return refuse(None, f"`{sampling[0]}` is deprecated for this model.") if sampling else None
    for name in [*sampling, *body.keys() & {"max_tokens"}]:
        return refuse(
            "unsupported_parameter", f"Unsupported parameter: '{name}' is not supported with this model."
        )
    return None


@dataclass
class ToolCall:
    name: str
    arguments: dict


@dataclass
class Choice:
    """Any other whole reply from Chat Completions, such as a refusal or several tool calls at once."""

    message: dict
    finish_reason: str = "stop"


@dataclass
class BrokenStream:
    """Stream `text`, then `HANG`, `DROP` or send a `Fault`'s body as an event."""

    text: str
    then: object


@dataclass
class Request:
    headers: dict
    body: dict


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.close_connection = True
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path not in ("/v1/chat/completions", "/v1/responses", "/v1/messages"):
            return self.send_json(404, {"error": {"message": f"Invalid URL (POST {self.path})"}})
        request = Request({k.lower(): v for k, v in self.headers.items()}, self.body)
        step = refusal(self.path, self.body) or self.server.take(request)
        if step is HANG:
            self.server.closing.wait()
        elif isinstance(step, Fault):
            wait = {} if step.retry_after is None else {"Retry-After": step.retry_after}
            body = step.anthropic_body if self.path == "/v1/messages" else step.body
            self.send_json(step.status, body, wait)
        elif step is not DROP and self.path == "/v1/messages":
            self.message(step)
        elif step is not DROP and self.path == "/v1/responses":
            self.respond(step if isinstance(step, list) else response_events(step))
        elif step is not DROP:
            (self.stream if self.body.get("stream") else self.reply)(step)

    def start(self, status, headers):
        self.send_response(status)
        for name, value in (headers | {"Connection": "close"}).items():
            self.send_header(name, str(value))
        self.end_headers()

    def send_json(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self.start(
            status, {"Content-Type": "application/json", "Content-Length": len(data)} | (headers or {})
        )
        self.wfile.write(data)

    def completion(self, kind, **choice):
        head = {"id": "chatcmpl-1", "object": kind, "created": 0, "model": self.body["model"]}
        return head | {"choices": [{"index": 0, "finish_reason": None} | choice]}

    def reply(self, step):
        message, finish = {"role": "assistant", "content": step}, "stop"
        if isinstance(step, ToolCall):
            function = {"name": step.name, "arguments": json.dumps(step.arguments)}
            message |= {
                "content": None,
                "tool_calls": [{"id": "call_1", "type": "function", "function": function}],
            }
            finish = "tool_calls"
        elif isinstance(step, Choice):
            message, finish = message | {"content": None} | step.message, step.finish_reason
        usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
        usage["prompt_tokens_details"] = {"cached_tokens": 200}
        reply = self.completion("chat.completion", message=message, finish_reason=finish)
        self.send_json(200, reply | {"usage": usage})

    def event(self, data):
        line = f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))

    def delta(self, finish=None, **delta):
        self.event(self.completion("chat.completion.chunk", delta=delta, finish_reason=finish))

    def stream(self, step):
        self.start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        self.delta(role="assistant")
        if isinstance(step, ToolCall):
            function = {"name": step.name, "arguments": ""}
            self.delta(tool_calls=[{"index": 0, "id": "call_1", "type": "function", "function": function}])
            for piece in pieces(json.dumps(step.arguments)):
                self.delta(tool_calls=[{"index": 0, "function": {"arguments": piece}}])
        else:
            for piece in pieces(getattr(step, "text", step)):
                self.delta(content=piece)
        if not isinstance(step, BrokenStream):
            self.delta(finish="tool_calls" if isinstance(step, ToolCall) else "stop")
            self.event("[DONE]")
        elif isinstance(step.then, Fault):
            self.event(step.then.body)
        else:
            if step.then is HANG:
                self.server.closing.wait()
            return
        self.wfile.write(b"0\r\n\r\n")

    def respond(self, events):
        if not self.body.get("stream"):
            usage = {
                "input_tokens": 1000,
                "output_tokens": 100,
                "input_tokens_details": {"cached_tokens": 200},
            }
            return self.send_json(200, events[-1]["response"] | {"model": self.body["model"], "usage": usage})
        self.start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in events:
            self.event(event)
        self.wfile.write(b"0\r\n\r\n")

    def message(self, step):
        if isinstance(step, ToolCall):
            empty = {"type": "tool_use", "id": "toolu_1", "name": step.name, "input": {}}
            block, stop = empty | {"input": step.arguments}, "tool_use"
            parts = pieces(json.dumps(step.arguments))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in parts]
        else:
            empty = {"type": "text", "text": ""}
            text = getattr(step, "text", step)
            block, stop = empty | {"text": text}, "end_turn"
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(text)]
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": self.body["model"]}
        head |= {"stop_sequence": None, "usage": {"input_tokens": 1, "output_tokens": 1}}
        if not self.body.get("stream"):
            return self.send_json(200, head | {"content": [block], "stop_reason": stop})
        self.start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        events = [
            ("message_start", {"message": head | {"content": [], "stop_reason": None}}),
            ("content_block_start", {"index": 0, "content_block": empty}),
            *[("content_block_delta", {"index": 0, "delta": delta}) for delta in deltas],
            ("content_block_stop", {"index": 0}),
            ("message_delta", {"delta": {"stop_reason": stop}, "usage": {"output_tokens": 1}}),
            ("message_stop", {}),
        ]
        if isinstance(step, BrokenStream):
            events[-3:] = [("error", step.then.anthropic_body)] if isinstance(step.then, Fault) else []
        for kind, fields in events:
            line = f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
        if getattr(step, "then", None) is HANG:
            self.server.closing.wait()
        elif getattr(step, "then", None) is not DROP:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *args):
        pass


def pieces(text):
    return re.findall(r"(?s).{1,4}", text)


def response_events(step):
    """The Responses API's well-formed stream for a text or a `ToolCall`."""
    if isinstance(step, ToolCall):
        text = json.dumps(step.arguments)
        item = {"type": "function_call", "call_id": "call_1", "name": step.name}
        empty, full = {"arguments": ""}, {"arguments": text}
        inner = [("function_call_arguments.delta", {"delta": piece}) for piece in pieces(text)]
        inner += [("function_call_arguments.done", {"name": step.name} | full)]
    else:
        part = {"type": "output_text", "text": step, "annotations": []}
        item = {"type": "message", "role": "assistant"}
        empty, full = {"content": []}, {"content": [part]}
        inner = [
            ("content_part.added", {"part": part | {"text": ""}}),
            *[("output_text.delta", {"delta": piece, "logprobs": []}) for piece in pieces(step)],
            ("output_text.done", {"text": step, "logprobs": []}),
            ("content_part.done", {"part": part}),
        ]
        inner = [(kind, fields | {"content_index": 0}) for kind, fields in inner]
    before = item | empty | {"id": "item_1", "status": "in_progress"}
    after = item | full | {"id": "item_1", "status": "completed"}
    response = {"id": "resp_1", "object": "response", "created_at": 0, "model": "scripted"}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    events = [
        ("created", {"response": response | {"status": "in_progress", "output": []}}),
        ("output_item.added", {"output_index": 0, "item": before}),
        *[(kind, fields | {"output_index": 0, "item_id": "item_1"}) for kind, fields in inner],
        ("output_item.done", {"output_index": 0, "item": after}),
        ("completed", {"response": response | {"status": "completed", "output": [after]}}),
    ]
    return [
        {"type": f"response.{kind}", "sequence_number": n} | rest for n, (kind, rest) in enumerate(events)
    ]


class Loopback(ThreadingHTTPServer):
    """Serves inside a `with` block. A handler that hangs on purpose waits for `closing`."""

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Provider(Loopback):
    def __init__(self, script):
        super().__init__(Handler)
        self.script, self.requests = script, []
        self.lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        shared = {"MODEL": MODEL, "no_proxy": "127.0.0.1"}
        self.env = shared | {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "test-key"}
        self.anthropic_env = shared | {
            "ANTHROPIC_BASE_URL": self.url.removesuffix("/v1"),
            "ANTHROPIC_API_KEY": "test-key",
        }

    def count(self, model):
        return sum(request.body["model"] == model for request in self.requests)

    def take(self, request):
        model, by_model = request.body["model"], isinstance(self.script, dict)
        with self.lock:
            steps = self.script.get(model, [Fault(404)]) if by_model else self.script
            seen = self.count(model) if by_model else len(self.requests)
            self.requests.append(request)
        step = steps[min(seen, len(steps) - 1)]
        return step(request.body) if callable(step) else step
