"""Small requests, and a door onto a loopback server, for the tests of featurechoice.llm."""

import json
import re

from pydantic import BaseModel

from featurechoice.errors import Paused
from featurechoice.llm import BudgetSpent, Door, Request, Settings
from tests.loopback import MODEL

KEY = "not-a-real-key-0123456789abcdef"
PRICE = (1.0, 4.0)


class Double(BaseModel):
    value: int


def request(n, model=MODEL, **details):
    messages = [{"role": "system", "content": "Double it."}, {"role": "user", "content": f"number {n}"}]
    return Request(messages, Double, model, label=f"number {n}", **details)


def requests(count, **details):
    return [request(n, **details) for n in range(count)]


def number(messages):
    return int(re.match(r"number (\d+)", messages[-1]["content"])[1])


def double(messages):
    return {"value": 2 * number(messages)}


def values(answers):
    return [answer and answer.value for answer in answers]


def doubles(count):
    return list(range(0, 2 * count, 2))


def first_try(fault):
    return lambda call: None if call.attempt else fault


def only(n, fault):
    return lambda call: fault if number(call.body["messages"]) == n else None


def door(folder, server, **settings):
    usual = {"api_base": server.url, "api_key": KEY, "backoff": 0.001, "progress": False}
    return Door(folder, Settings(**usual | settings))


def finish(door, server, asked, **options):
    """Ask until the answers are in, playing the provider's or the agent's part at every pause."""
    for turn in range(50):
        try:
            return door.ask("double", asked, **options)
        except BudgetSpent:
            raise
        except Paused:
            if door.settings.via == "batch":
                server.finish_batches()
            else:
                lines = server.run_batch((door.folder / "requests.jsonl").read_text("utf-8"))
                text = "".join(json.dumps(line) + "\n" for line in lines)
                (door.folder / f"responses-{len(server.calls)}-{turn}.jsonl").write_text(text)
    raise AssertionError("the door never stopped pausing")


def completion(content, usage=None, **details):
    """A chat completion, as OpenAI documents it."""
    content = json.dumps(content) if isinstance(content, dict) else content
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
    usage = usage or {"prompt_tokens": 50, "completion_tokens": 5, "total_tokens": 55}
    body = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
    return 200, body | {"usage": usage} | details


def doubling(seen):
    """A server with chat completions and no other route."""
    if seen.path.endswith("/chat/completions"):
        return completion(double(seen.body["messages"]))


def holds(folder, text):
    """The files under the folder in which the text occurs."""
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
