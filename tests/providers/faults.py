"""Each provider's error responses, and a loopback server that gives the one named first in a request's path."""

import json
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from support.provider import Loopback

DROP, HANG, STREAM = 0, 1, 200


@dataclass
class Fault:
    cause: str | None  # None for the test's own mistake
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)
    retry_after: float | None = None


def openai(cause, status, code, message, headers=None, retry_after=None):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    body = {"error": {"message": message, "type": kind, "param": None, "code": code}}
    return Fault(cause, status, body, headers or {}, retry_after)


def anthropic(cause, status, kind, message, headers=None, retry_after=None):
    body = {"type": "error", "error": {"type": kind, "message": message}}
    return Fault(cause, status, body, headers or {}, retry_after)


def bedrock(cause, status, kind, message):
    return Fault(cause, status, {"message": message}, {"x-amzn-ErrorType": kind})


def google(cause, status, name, message, quota=None, retry_after=None):
    error = {"code": status, "message": message, "status": name}
    if quota:
        error["details"] = [
            {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{retry_after}s"},
        ]
    return Fault(cause, status, {"error": error}, {}, retry_after)


def mistral(cause, status, kind, message):
    return Fault(cause, status, {"object": "error", "message": message, "type": kind, "param": None})


def openrouter(cause, status, message):
    return Fault(cause, status, {"error": {"code": status, "message": message}})


EXCEEDED = "You exceeded your current quota, please check your plan and billing details."
NO_CREDIT = "You have no credits remaining. Add credits to continue using the API."
FILTERED = "The response was filtered due to the prompt triggering Azure OpenAI's content management policy."
FAULTS = {
    "openai": [
        openai("rate limit", 429, "rate_limit_exceeded", "Slow down.", {"retry-after-ms": 1500}, 1.5),
        openai("quota", 429, "insufficient_quota", EXCEEDED),
        openai("quota", 429, "credit_balance_exhausted", NO_CREDIT),
        openai("bad key", 401, "invalid_api_key", "Incorrect API key provided: test-key."),
        openai("retired model", 404, "model_not_found", "The model `m` has been deprecated."),
        openai("server error", 500, None, "The server had an error while processing your request."),
        Fault("server error", 502, "<html><title>502 Bad Gateway</title></html>"),
        openai(None, 400, "context_length_exceeded", "This model's maximum context length is 8192 tokens."),
        openai(None, 400, "unsupported_value", "Unsupported value: 'temperature' does not support 0."),
    ],
    "azure": [
        openai("content filter", 400, "content_filter", FILTERED),
        openai(
            "retired model", 404, "DeploymentNotFound", "The API deployment for this resource does not exist."
        ),
        openai("rate limit", 429, "429", "Requests have exceeded token rate limit.", {"Retry-After": 7}, 7),
        openai("bad key", 401, "401", "Access denied due to invalid subscription key or wrong API endpoint."),
    ],
    "anthropic": [
        anthropic("rate limit", 429, "rate_limit_error", "Rate limited.", {"retry-after": 12}, 12),
        anthropic("quota", 400, "invalid_request_error", "You have reached your specified API usage limits."),
        anthropic("quota", 400, "invalid_request_error", "Your credit balance is too low to access the API."),
        anthropic("bad key", 401, "authentication_error", "invalid x-api-key"),
        anthropic("retired model", 404, "not_found_error", "model: m"),
        anthropic("server error", 529, "overloaded_error", "Overloaded"),
        anthropic("server error", 500, "api_error", "Internal server error"),
        anthropic(
            "content filter", 400, "invalid_request_error", "Output blocked by content filtering policy"
        ),
        anthropic(None, 400, "invalid_request_error", "messages: roles must alternate"),
    ],
    "anthropic_stream": [
        anthropic("server error", STREAM, "overloaded_error", "Overloaded"),
        anthropic("server error", STREAM, "api_error", "Internal server error"),
    ],
    "openai_stream": [openai("server error", STREAM, "server_error", "Something went wrong.")],
    "bedrock": [
        bedrock(
            "rate limit", 429, "ThrottlingException", "Too many tokens, please wait before trying again."
        ),
        bedrock(
            "server error", 503, "ServiceUnavailableException", "Bedrock is unable to process your request."
        ),
        bedrock("timeout", 408, "ModelTimeoutException", "Model has timed out in processing the request."),
        bedrock(
            "bad key",
            403,
            "AccessDeniedException",
            "You don't have access to the model with the specified model ID.",
        ),
        bedrock(
            "retired model",
            404,
            "ResourceNotFoundException",
            "This model version has reached the end of its life.",
        ),
        bedrock(None, 400, "ValidationException", "A conversation must start with a user message."),
    ],
    "gemini": [
        google("rate limit", 429, "RESOURCE_EXHAUSTED", EXCEEDED, "GenerateRequestsPerMinutePerProject", 31),
        google("quota", 429, "RESOURCE_EXHAUSTED", EXCEEDED, "GenerateRequestsPerDayPerProject", 31),
        google("rate limit", 429, "RESOURCE_EXHAUSTED", "Resource exhausted. Please try again later."),
        google("bad key", 400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
        google("retired model", 404, "NOT_FOUND", "models/m is not found for API version v1beta."),
        google("server error", 503, "UNAVAILABLE", "The service is currently unavailable."),
        google(None, 400, "INVALID_ARGUMENT", "Request contains an invalid argument."),
    ],
    "mistral": [
        mistral("rate limit", 429, "rate_limited", "Requests rate limit exceeded"),
        mistral("retired model", 400, "invalid_model", "Invalid model: m"),
        Fault("bad key", 401, {"detail": "Unauthorized"}),
        mistral("server error", 503, "unreachable_backend", "Internal server error"),
        mistral(None, 400, "invalid_request_message_order", "Expected last role User or Tool"),
    ],
    "groq": [
        openai("rate limit", 429, "rate_limit_exceeded", "Rate limit reached.", {"retry-after": 2}, 2),
        openai("retired model", 400, "model_decommissioned", "The model `m` has been decommissioned."),
        openai("server error", 498, "capacity_exceeded", "Flex tier capacity exceeded."),
        openai(None, 400, "tool_use_failed", "Failed to call a function. Please adjust your prompt."),
    ],
    "openrouter": [
        openrouter("quota", 402, "Insufficient credits."),
        openrouter("rate limit", 429, "Provider returned error"),
        openrouter("bad key", 401, "User not found."),
        openrouter("retired model", 404, "No endpoints found for m."),
        openrouter(
            "content filter", 403, 'm requires moderation on OpenAI. Your input was flagged for "violence".'
        ),
        openrouter("server error", 502, "Provider returned error"),
        openrouter(None, 400, "Input required: specify prompt or messages"),
    ],
    "ollama": [
        Fault("retired model", 404, {"error": "model 'm' not found"}),
        Fault("server error", 500, {"error": "llama runner process has terminated: exit status 2"}),
        Fault("server error", 503, {"error": "server busy, please try again"}),
        Fault(None, 400, {"error": "m does not support tools"}),
    ],
    "network": [Fault("connection", DROP)],
    "slow": [Fault("timeout", HANG)],
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        _, provider, number, *_ = self.path.split("/")
        fault = FAULTS[provider][int(number)]
        if fault.status == HANG:
            self.server.closing.wait()
        if fault.status in (DROP, HANG):
            return
        kind, text = ("text/html", fault.body) if isinstance(fault.body, str) else ("application/json", None)
        text = text or json.dumps(fault.body)
        if fault.status == STREAM:
            kind, text = "text/event-stream", f"event: error\ndata: {text}\n\n"
        self.send_response(fault.status)
        for name, value in {"Content-Type": kind, "Content-Length": len(text), **fault.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


class FaultServer(Loopback):
    def __init__(self):
        super().__init__(Handler)

    def url(self, provider, number):
        return f"http://127.0.0.1:{self.server_port}/{provider}/{number}"
