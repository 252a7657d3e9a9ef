"""An OpenAI-compatible server on 127.0.0.1, with chat completions, files, batches and faults to order.

    with Loopback(answer) as server:      # answer(messages) -> JSON text, or a dict
        fc.discover(items, model=MODEL, api_base=server.url, ...)
        assert len(server.calls) == 240

`faults(call)` may return a name from FAULTS to spoil that call. It may also block, or kill the client.
"""

import email
import json
import random
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "openai/scripted"

ERRORS = {
    "429": (429, "Rate limit reached."),
    "500": (500, "The server had an error."),
    "401": (401, "Incorrect API key provided: {key}."),
    "404": (404, "The model does not exist."),
    "quota": (429, "You exceeded your current quota (insufficient_quota)."),
    "no schema": (400, "'response_format' of type 'json_schema' is not supported with this model."),
    "too long": (400, "This model's maximum context length is 4096 tokens."),
    "echo": (400, "Bad request with the credentials {key}."),
}
UNHEARD = ("timeout", "drop")  # The model ran and is billed, but the client hears nothing.
INVALID = ("truncated", "empty", "refusal", "shape", "no choices")
RETRIED = ("429", "500", *UNHEARD, *INVALID)
FAULTS = (*ERRORS, *UNHEARD, *INVALID, "fenced", "no usage", "long", "expired")


@dataclass
class Call:
    number: int
    body: dict
    key: str
    attempt: int
    """How many calls asked the same question before this one."""
    at: float = field(default_factory=time.monotonic)
    fault: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def question(self):
        return question_of(self.body)


def question_of(body):
    """The request without the note that is added after an invalid answer."""
    text = "\n".join(message["content"] for message in body["messages"])
    return text.split("\n\nAn earlier answer to this request was rejected")[0]


def random_faults(rate, kinds=RETRIED, seed=0):
    """Spoil a share of the calls, the same ones in whatever order they arrive."""

    def faults(call):
        draw = random.Random(f"{seed} {call.attempt} {call.question}")
        return draw.choice(kinds) if draw.random() < rate else None

    return faults


class _Serving:
    def __init__(self, handler):
        self._closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), handler)
        self._server.loopback = self
        self.root = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.root}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()


@dataclass
class Seen:
    method: str
    path: str
    head: str
    """The query and the headers, wherever a key may be."""
    body: object


class Replay(_Serving):
    """Any provider's protocol: `reply(seen)` gives a status, a body and any headers, or None for 404."""

    def __init__(self, reply):
        super().__init__(_ReplayHandler)
        self.reply, self.seen = reply, []

    @property
    def posts(self):
        return [seen for seen in self.seen if seen.method == "POST"]


class Loopback(_Serving):
    def __init__(self, answer, *, faults=None, latency=0.0, retry_after=0.01, stall=30.0):
        self.answer, self.faults = answer, faults or (lambda call: None)
        self.latency, self.retry_after, self.stall = latency, retry_after, stall
        self.calls, self.files, self.batches = [], {}, {}
        self.drop_batch_confirmations = 0
        self.in_flight = self.most_in_flight = 0
        self._attempts, self._lock = {}, threading.Lock()
        super().__init__(_Handler)

    def billed(self, price):
        """USD that a provider would charge, at a price per million tokens in and out."""
        return sum(c.input_tokens * price[0] + c.output_tokens * price[1] for c in self.calls) / 1e6

    def complete(self, body, key=""):
        """Log and answer one chat request. Returns the call, an HTTP status and a body."""
        question = question_of(body)
        with self._lock:
            attempt = self._attempts[question] = self._attempts.get(question, -1) + 1
            call = Call(len(self.calls), body, key, attempt)
            self.calls.append(call)
        call.fault = fault = self.faults(call)
        assert fault is None or fault in FAULTS, fault
        if fault in ERRORS:
            status, message = ERRORS[fault]
            return call, status, {"error": {"message": message.format(key=key)}}
        if fault == "expired":
            return call, 0, None

        text = self.answer(body["messages"])
        text = text if isinstance(text, str) else json.dumps(text)
        spoiled = {
            "truncated": text[: len(text) // 2],
            "empty": "",
            "refusal": None,
            "shape": '{"verdict": "both are fine"}',
            "fenced": f"Here you are:\n```json\n{text}\n```",
        }
        message = {"role": "assistant", "content": spoiled.get(fault, text)}
        if fault == "refusal":
            message["refusal"] = "I cannot help with that."
        call.input_tokens = sum(len(m["content"]) for m in body["messages"]) // 4 + 1
        call.output_tokens = len(message["content"] or "") // 4
        if fault == "long":  # A reasoning model that thinks for as long as it may.
            call.output_tokens = body.get("max_completion_tokens") or body.get("max_tokens") or 100_000
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": "length" if fault == "truncated" else "stop",
        }
        completion = {"id": f"chat-{call.number}", "object": "chat.completion", "created": 0}
        completion |= {"model": body["model"], "choices": [] if fault == "no choices" else [choice]}
        if fault != "no usage":
            completion["usage"] = {
                "prompt_tokens": call.input_tokens,
                "completion_tokens": call.output_tokens,
                "total_tokens": call.input_tokens + call.output_tokens,
            }
        return call, 200, completion

    def run_batch(self, requests):
        """Answer batch input with lines of batch output, last request first."""
        lines = []
        for line in reversed([json.loads(line) for line in requests.split("\n") if line]):
            call, status, body = self.complete(line["body"])
            record = {"id": f"line-{call.number}", "custom_id": line["custom_id"]}
            if status:
                lines.append(record | {"response": {"status_code": status, "body": body}, "error": None})
            else:
                error = {"code": "batch_expired", "message": "The completion window expired."}
                lines.append(record | {"response": None, "error": error})
        return lines

    def finish_batches(self, failure=None):
        """Batches stay in progress until this is called. With `failure`, they fail as a whole."""
        for batch in self.batches.values():
            if batch["status"] != "in_progress":
                continue
            if failure:
                batch |= {"status": "failed", "errors": {"object": "list", "data": [{"message": failure}]}}
                continue
            lines = self.run_batch(self.files[batch["input_file_id"]])
            batch["status"] = "expired" if any(line["error"] for line in lines) else "completed"
            good = [line for line in lines if line["response"] and line["response"]["status_code"] == 200]
            bad = [line for line in lines if line not in good]
            for name, part in ("output_file_id", good), ("error_file_id", bad):
                if part:
                    batch[name] = self.keep_file("".join(json.dumps(line) + "\n" for line in part))

    def keep_file(self, text):
        name = f"file-{len(self.files)}"
        self.files[name] = text
        return name


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class _JsonHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):  # Clients get killed here.
            super().handle()

    def _send(self, status, body, headers=None):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


class _ReplayHandler(_JsonHandler):
    def do_GET(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        body = json.loads(data) if data.startswith("{") else data
        seen = Seen(self.command, self.path.split("?")[0], f"{self.path}\n{self.headers}", body)
        self.server.loopback.seen.append(seen)
        self._send(*self.server.loopback.reply(seen) or (404, {"detail": "Not Found"}))

    do_POST = do_GET


class _Handler(_JsonHandler):
    def do_POST(self):
        server = self.server.loopback
        length = int(self.headers["Content-Length"])
        data = self.rfile.read(length)
        route = self.path.split("?")[0]
        if len(data) < length:
            self.close_connection = True
        elif route.endswith("/chat/completions"):
            self._chat(server, json.loads(data))
        elif route == "/api/chat":  # Ollama's own route.
            _, status, reply = server.complete(json.loads(data))
            if status == 200:
                reply = {"message": reply["choices"][0]["message"], "done": True, "done_reason": "stop"}
            self._send(status, reply)
        elif route.endswith("/files"):
            header = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
            (part,) = (part for part in email.message_from_bytes(header + data).walk() if part.get_filename())
            name = server.keep_file(part.get_payload(decode=True).decode())
            details = {"bytes": length, "created_at": 0, "filename": name, "status": "processed"}
            self._send(200, {"id": name, "object": "file", "purpose": "batch", **details})
        elif route.endswith("/batches"):
            name = f"batch-{len(server.batches)}"
            details = {"id": name, "object": "batch", "created_at": 0, "status": "in_progress"}
            server.batches[name] = json.loads(data) | details
            if server.drop_batch_confirmations:
                server.drop_batch_confirmations -= 1
                self.close_connection = True
            else:
                self._send(200, server.batches[name])
        else:
            self._send(404, {"error": {"message": "No such route."}})

    def do_GET(self):
        server = self.server.loopback
        match [part for part in self.path.split("?")[0].split("/") if part not in ("", "v1", "openai")]:
            case ["batches"]:
                self._send(200, {"object": "list", "data": [*server.batches.values()], "has_more": False})
            case ["batches", name] if name in server.batches:
                self._send(200, server.batches[name])
            case ["files", name, "content"]:
                self._send(200, server.files[name])
            case _:
                self._send(404, {"error": {"message": "No such route."}})

    def _chat(self, server, body):
        with server._lock:
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        call, status, reply = server.complete(
            body, self.headers.get("Authorization", "").removeprefix("Bearer ")
        )
        wait = server.stall if call.fault == "timeout" else call.at + server.latency - time.monotonic()
        server._closing.wait(max(wait, 0))
        with server._lock:
            server.in_flight -= 1
        if call.fault in UNHEARD:
            self.close_connection = True
        else:
            self._send(status, reply, {"Retry-After": server.retry_after} if call.fault == "429" else {})
