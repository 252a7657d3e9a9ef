"""A key and a text go only to their own service. Every service here is a loopback server."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from featurechoice.errors import FeatureChoiceError, InputError, Paused
from featurechoice.llm import Door, Settings
from featurechoice.pipeline.panels import panel_of_run, route_seal
from featurechoice.runs.folder import Folder
from tests.asking import completion, double, doubling, finish, request, values
from tests.loopback import Loopback, Replay

OPENAI_KEY = "sk-proj-only-for-openai-0123456789"
CLAUDE, GPT = "anthropic/claude-haiku-4-5", "openai/gpt-5.4-mini"


def claude(seen):
    if seen.path.endswith("/messages"):
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-haiku-4-5"}
        content = [{"type": "text", "text": '{"value": 2}'}]
        usage = {"input_tokens": 50, "output_tokens": 5}
        return 200, message | {"content": content, "stop_reason": "end_turn", "usage": usage}


@pytest.fixture
def at(monkeypatch):
    """Stand-ins for OpenAI and Anthropic, with their keys set, and a server of the user's."""
    with ExitStack() as stack:
        openai, anthropic, own = (stack.enter_context(Replay(r)) for r in (doubling, claude, doubling))
        monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
        monkeypatch.setenv("OPENAI_API_KEY", OPENAI_KEY)
        monkeypatch.setenv("ANTHROPIC_API_BASE", anthropic.root)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "anthropic-key")
        yield SimpleNamespace(openai=openai, anthropic=anthropic, own=own)
    assert OPENAI_KEY not in str(own.seen + anthropic.seen)
    assert "anthropic-key" not in str(own.seen + openai.seen)


def ask(folder, *models, expect=(), **settings):
    door = Door(folder, Settings(progress=False, retries=0, **settings))
    door.expect(expect)
    return values(door.ask("double", [request(1, model) for model in models]))


@pytest.mark.parametrize(
    "model", ["qwen3:14b", "Qwen/Qwen3-32B", "openai/mine", GPT, "hosted_vllm/x", "cerebras/x", "azure/x"]
)
def test_a_server_of_the_users_gets_its_own_key_and_never_openais(model, at, tmp_path, monkeypatch):
    monkeypatch.setenv("FEATURECHOICE_API_KEY", "server-key")
    assert ask(tmp_path, model, api_base=at.own.url) == [2]
    assert "server-key" in at.own.posts[0].head
    assert not at.openai.seen


@pytest.mark.parametrize(
    "model",
    [
        "qwen3:14b",
        "cerebras/x",
        "deepinfra/x",
        "moonshot/x",
        "lm_studio/x",
        "deepseek/x",
        "groq/x",
        "xai/x",
        "together_ai/x",
        "mistral/x",
        "openrouter/gpt-4o",
    ],
)
def test_a_server_without_a_key_does_not_get_openais(model, at, tmp_path):
    assert ask(tmp_path, model, api_base=at.own.url) == [2]


@pytest.mark.parametrize("key, sent", [(OPENAI_KEY, False), ("token-of-my-cluster", True)])
def test_only_a_key_that_cannot_be_openais_is_taken_from_its_variable(key, sent, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    with Replay(lambda seen: doubling(seen) if key in seen.head else (401, {"error": "Unauthorized"})) as own:
        if sent:
            assert ask(tmp_path, "mine", api_base=own.url) == [2]
        else:
            with pytest.raises(FeatureChoiceError, match="goes in FEATURECHOICE_API_KEY"):
                ask(tmp_path, "mine", api_base=own.url)


@pytest.mark.parametrize("name", ["cerebras", "deepinfra", "perplexity", "sambanova", "moonshot", "nebius"])
def test_a_provider_whose_key_is_unset_gets_nothing(name, at, tmp_path, monkeypatch):
    monkeypatch.setenv(f"{name.upper()}_API_BASE", at.own.url)
    with pytest.raises(InputError, match=f"needs a key: set {name.upper()}"):
        ask(tmp_path, f"{name}/some-model")
    assert not at.own.seen


def test_azure_without_a_key_does_not_borrow_openais_on_its_v1_route(at, tmp_path, monkeypatch):
    monkeypatch.setenv("AZURE_API_BASE", at.own.root)
    monkeypatch.setenv("AZURE_API_VERSION", "v1")
    assert ask(tmp_path, "azure/mine") == [2]


def test_a_provider_gets_its_own_key_at_its_own_address(at, tmp_path, monkeypatch):
    monkeypatch.setenv("CEREBRAS_API_BASE", at.own.url)
    monkeypatch.setenv("CEREBRAS_API_KEY", "cerebras-key")
    monkeypatch.setenv("FEATURECHOICE_API_KEY", "server-key")
    assert ask(tmp_path, "cerebras/x", GPT, CLAUDE) == [2, 2, 2]
    for server, key in (at.own, "cerebras-key"), (at.openai, OPENAI_KEY), (at.anthropic, "anthropic-key"):
        assert [key in seen.head for seen in server.posts] == [True]
        assert "server-key" not in str(server.seen)


@pytest.mark.parametrize("via", ["live", "batch"])
@pytest.mark.parametrize("name", ["hosted_vllm", "lm_studio", "litellm_proxy"])
def test_a_server_without_an_address_is_not_taken_for_openai(name, via, at, tmp_path):
    with pytest.raises(InputError, match=f"{name.upper()}_API_BASE"):
        ask(tmp_path, f"{name}/x", via=via)
    assert not at.openai.seen


def test_a_vllm_batch_goes_to_the_address_in_its_variable(at, tmp_path, monkeypatch):
    monkeypatch.setenv("HOSTED_VLLM_API_BASE", at.own.url)
    with pytest.raises(FeatureChoiceError, match=r"plain vLLM.*--via files"):
        ask(tmp_path, "hosted_vllm/x", via="batch")
    with Loopback(double) as server:
        monkeypatch.setenv("HOSTED_VLLM_API_BASE", server.url)
        door = Door(tmp_path, Settings(via="batch"))
        assert values(finish(door, server, [request(1, "hosted_vllm/x")])) == [2]
    assert not at.openai.seen


@pytest.mark.parametrize("hosted", [CLAUDE, GPT])
def test_a_local_judge_and_a_hosted_model_each_reach_their_own(hosted, at, tmp_path):
    given = {"api_base": at.own.url, "api_key": "server-key", "expect": ["qwen3:14b", hosted]}
    assert ask(tmp_path, hosted, **given) + ask(tmp_path, "qwen3:14b", **given) == [2, 2]
    assert [seen.body["model"] for seen in at.own.posts] == ["qwen3:14b"]
    (elsewhere,) = at.openai.posts + at.anthropic.posts
    assert "server-key" not in elsewhere.head


def test_scoring_a_run_does_not_give_its_hosted_judge_the_group_models_address(at, tmp_path):
    folder, calls = Folder(tmp_path), {"via": "live", "api_base": at.own.url}
    saved = {
        "model": [CLAUDE],
        "group_model": "qwen3",
        "calls": calls,
        "seal": route_seal([CLAUDE], calls, "qwen3"),
    }
    folder.update_summary(settings=saved)
    door = panel_of_run(folder, None, {"progress": False}).door
    assert values(door.ask("double", [request(1, CLAUDE)])) == [2]
    assert not at.own.posts


def test_a_gateway_that_lists_both_models_serves_both(at, tmp_path):
    listed = (200, {"object": "list", "data": [{"id": GPT}, {"id": CLAUDE}]})
    at.own.reply = lambda seen: listed if seen.path == "/v1/models" else doubling(seen)
    assert ask(tmp_path, GPT, CLAUDE, api_base=at.own.url) == [2, 2]
    assert {seen.body["model"] for seen in at.own.posts} == {GPT, CLAUDE}


@pytest.mark.parametrize("option", ["api_base", "api_key"])
def test_one_address_or_key_for_two_providers_is_refused(option, at, tmp_path):
    with pytest.raises(InputError, match="only one provider"):
        ask(tmp_path, GPT, expect=[CLAUDE], **{option: at.own.url})
    assert not at.own.posts + at.openai.seen + at.anthropic.seen


def test_neither_a_redirect_nor_a_models_name_can_send_texts_elsewhere(at, tmp_path):
    at.own.reply = lambda seen: (307, "", {"Location": f"{at.anthropic.url}/chat/completions"})
    with pytest.raises(FeatureChoiceError, match="307"):
        ask(tmp_path, "mine", api_base=at.own.url)
    with pytest.raises(InputError, match="holds an address"):
        ask(tmp_path, f"huggingface/{at.anthropic.url}")
    assert not at.anthropic.seen


def test_a_batch_in_the_store_does_not_choose_where_a_key_goes(at, tmp_path):
    with Loopback(double) as server:
        with pytest.raises(Paused):
            ask(tmp_path, GPT, via="batch", api_base=server.url)
        door = Door(tmp_path, Settings(via="batch", api_base=server.url))
        assert values(finish(door, server, [request(1, "mine")])) == [2]
    assert not at.openai.seen


def test_the_hosts_environment_collector_and_litellm_are_left_as_they_were(tmp_path):
    script = """
import gc, os
from tests import asking
gc.freeze()
state = lambda: (dict(os.environ), gc.get_freeze_count() > 0, gc.get_threshold(), gc.isenabled())
before = state()
door = asking.Door("run", asking.Settings(progress=False))
assert asking.values(door.ask("double", [asking.request(1, "openai/gpt-5.4-mini")])) == [2]
import litellm
assert state() == before
assert (litellm.client_session, litellm.suppress_debug_info) == (None, False)"""
    (tmp_path / ".env").write_text("PLANTED=1\n")
    with Replay(lambda seen: completion({"value": 2})) as server:
        env = {
            name: value for name, value in os.environ.items() if not name.startswith(("LITELLM", "TIKTOKEN"))
        }
        env |= {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": OPENAI_KEY}
        env["PYTHONPATH"] = str(Path(__file__).parents[1])
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, check=True)
