"""A real Ollama on a loopback port. Its tiny model tests the plumbing, not the judging."""

import os
import shutil
import socket
import subprocess
import time
from typing import Literal

import httpx
import pytest
from pydantic import BaseModel

from featurechoice.llm import Door, Request, Settings

MODELFILE = '''FROM {weights}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_predict 300
PARAMETER num_ctx 512
PARAMETER num_thread 1
'''


class Tone(BaseModel):
    tone: Literal["formal", "casual"]


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """The address of a server that has the model "tiny"."""
    if not shutil.which("ollama"):
        pytest.skip("needs Ollama")
    from huggingface_hub import snapshot_download

    home = tmp_path_factory.mktemp("ollama")
    try:
        wanted = ["config.json", "*token*.json", "model.safetensors"]
        weights = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=wanted)
    except (OSError, httpx.HTTPError):
        pytest.skip("needs the model SmolLM2-135M-Instruct, which could not be downloaded")
    # Ollama follows no links, and the download is made of them.
    (home / "Modelfile").write_text(MODELFILE.format(weights=shutil.copytree(weights, home / "weights")))
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    env = os.environ | {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "HOME": str(home)}
    options = {
        "env": env | {"OLLAMA_MODELS": str(home / "models")},
        "cwd": home,
        "stderr": subprocess.DEVNULL,
    }
    with subprocess.Popen(["ollama", "serve"], stdout=subprocess.DEVNULL, **options) as server:
        try:
            for _ in range(100):
                if not subprocess.run(["ollama", "list"], stdout=subprocess.DEVNULL, **options).returncode:
                    break
                time.sleep(0.1)
            subprocess.run(["ollama", "create", "tiny"], check=True, timeout=120, **options)
            yield f"http://{host}"
        finally:
            server.terminate()
    shutil.rmtree(home)


def tone_of(name, text, model):
    return Request([{"role": "user", "content": text}], Tone, model, label=name, about=[name])


@pytest.mark.parametrize("model, path", [("tiny", "/v1"), ("ollama_chat/tiny", "")])
def test_a_short_text_is_answered_and_a_long_one_is_named_not_cut(model, path, ollama, tmp_path):
    door = Door(tmp_path, Settings(api_base=ollama + path, temperature=0, progress=False))
    asked = [tone_of("short", "Dear Sir or Madam,", model), tone_of("long", "Dear Sir. " * 200, model)]
    short, long = door.ask("tone", asked)
    assert (short.tone in ("formal", "casual"), long) == (True, None)
    assert "text at fault: long. Shorten the texts or raise" in door.describe_failures("tone")


def test_max_tokens_limits_the_answer_and_what_is_cut_off_is_not_accepted(ollama, tmp_path):
    door = Door(tmp_path, Settings(api_base=f"{ollama}/v1", max_tokens=3, progress=False))
    assert door.ask("tone", [tone_of("short", "Dear Sir or Madam,", "tiny")]) == [None]
    usage = door.usage()["tone"]
    assert usage.output_tokens == 3 * usage.calls
    assert "Raise --max-tokens" in door.describe_failures("tone")
