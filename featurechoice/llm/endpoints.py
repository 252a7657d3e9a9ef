"""Decides where each model's calls go, and with which key. A key goes only to its own service.

Left to itself, litellm fills a missing address with OpenAI's, and a missing key with OPENAI_API_KEY.
"""

import os
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from urllib.parse import urlsplit

from featurechoice.errors import InputError
from featurechoice.llm import provider, server
from featurechoice.llm.prices import listing
from featurechoice.llm.settings import Settings

SERVER_KEY = "FEATURECHOICE_API_KEY"
OPENAI = "https://api.openai.com/v1"
_OLLAMA = ("ollama", "ollama_chat")
_COMPATIBLE = ("hosted_vllm", "lm_studio", "litellm_proxy", "openai_like", "custom_openai")
_NO_FIXED_ADDRESS = ("server", *_OLLAMA, *_COMPATIBLE, "azure", "azure_ai", "llamafile")


@dataclass(frozen=True)
class Endpoint:
    """`provider` is litellm's name for one, "ollama", or "server" for any that speaks OpenAI's protocol."""

    provider: str
    name: str
    """What the provider calls the model."""
    address: str | None = field(default=None, repr=False)
    key: str | None = field(default=None, repr=False)
    advice: str = ""
    """What to add if the key is refused."""

    @property
    def direct(self) -> bool:
        """Such servers are called without litellm, which rewrites names and loses parts of replies."""
        return self.provider in ("server", "ollama")


def limit_field(model: str) -> str:
    """OpenAI's newer models refuse `max_tokens`, and most other servers ignore its successor in silence."""
    theirs = model.startswith("azure/") or listing(model).get("litellm_provider") == "openai"
    return "max_completion_tokens" if theirs else "max_tokens"


class Directory:
    """The endpoints of a run's models. `api_base` and `api_key` belong to one service among them."""

    def __init__(self, settings: Settings) -> None:
        self.models: set[str] = set()
        self._settings = settings
        self._owner: str | None = None

    def locate(self, model: str) -> Endpoint:
        if "://" in model:
            raise InputError(f"The model's name {model!r} holds an address. Give that with --api-base.")
        self.models.add(model)
        service, name = self._split(model)
        address = key = None
        if self._settings.api_base or self._settings.api_key:
            owners = self._owners(self.models)
            if service in owners:
                address, key = self._settings.api_base, self._settings.api_key
        return self._complete(Endpoint(service, name, address, key), model)

    def _split(self, model: str) -> tuple[str, str]:
        """The model's service, and its name there."""
        prefix, _, bare = model.partition("/")
        if bare and prefix in (*_OLLAMA, *_COMPATIBLE, "azure"):
            return "ollama" if prefix in _OLLAMA else prefix, bare
        known = bool(bare) and (prefix == "openai" or provider.is_provider(prefix))
        if not self._settings.api_base:
            return (prefix, bare) if known else provider.infer(model)
        if not known or model in self._served:
            return "server", model
        if prefix == "openai" and (bare in self._served or not listing(model)):
            # OpenAI's open models are published, and so served, with the prefix.
            return "server", model if bare.startswith("gpt-oss-") and bare not in self._served else bare
        return prefix, bare

    @cached_property
    def _served(self) -> Collection[str]:
        address = self._settings.api_base or ""
        return server.model_names(address, self._settings.api_key or _server_key(address))

    def _owners(self, models: Collection[str]) -> set[str]:
        services = {self._split(model)[0] for model in models}
        if all(model.startswith("openai/") for model in models):
            return services
        owners = services
        if len(services) > 1 and self._settings.api_base:
            owners = services.intersection(_NO_FIXED_ADDRESS)
        if len(owners) != 1 or self._owner not in (None, *owners):
            given, kind = ("--api-base", "BASE") if self._settings.api_base else ("api_key", "KEY")
            raise InputError(
                f"{given} can serve only one provider, but the models are {', '.join(sorted(models))}. Leave "
                f"it out, and set each provider's own variable, such as ANTHROPIC_API_{kind}."
            )
        (self._owner,) = owners
        return owners

    def _complete(self, endpoint: Endpoint, model: str) -> Endpoint:
        """Fill in the address and the key from the service's own variables."""
        service, address = endpoint.provider, endpoint.address
        if service in ("server", "openai"):
            return self._openai_like(endpoint, model)
        variable = service.upper()
        spare = os.environ.get(SERVER_KEY) if address else None
        if service not in ("ollama", *_COMPATIBLE):
            address, key = provider.credentials(service, endpoint.name, address, endpoint.key, spare)
            return replace(endpoint, address=address, key=key)
        address = address or os.environ.get(f"{variable}_API_BASE")
        key = endpoint.key or os.environ.get(f"{variable}_API_KEY") or spare
        if service == "ollama":
            return replace(endpoint, address=server.root_of(address or "http://localhost:11434"), key=key)
        if not address:
            raise InputError(f"{model} needs its server's address: give --api-base or {variable}_API_BASE.")
        return _own_server(Endpoint("server", endpoint.name, address, key))

    def _openai_like(self, endpoint: Endpoint, model: str) -> Endpoint:
        if endpoint.address:
            key = endpoint.key or _server_key(endpoint.address)
            advice = "" if key else f"The key for --api-base goes in {SERVER_KEY}."
            return _own_server(Endpoint("server", endpoint.name, endpoint.address, key, advice))
        address, key = openai_address(), endpoint.key or os.environ.get("OPENAI_API_KEY")
        if address != OPENAI and not listing(model):
            return _own_server(Endpoint("server", endpoint.name, address, key))
        if not key:
            raise InputError(f"{model} needs a key: set OPENAI_API_KEY. Nothing was sent.")
        return replace(endpoint, address=address, key=key)


def _own_server(endpoint: Endpoint) -> Endpoint:
    """Only Ollama's own route can be told to refuse a long prompt instead of cutting it."""
    root = server.root_of(endpoint.address or "")
    if root != endpoint.address and server.is_ollama(root):
        return replace(endpoint, provider="ollama", address=root)
    return endpoint


def openai_address() -> str:
    return os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE") or OPENAI


def _server_key(address: str) -> str | None:
    """OPENAI_API_KEY belongs to OpenAI's address, or to the one that replaces it in the environment.

    Other servers' tokens are commonly kept there too. One that cannot be OpenAI's, which all begin with
    "sk-", and that no variable ties to an address, is meant for the server that the user names.
    """
    key, home = os.environ.get("OPENAI_API_KEY", "").strip(), openai_address()
    there, here = urlsplit(home), urlsplit(address)
    regional = home == OPENAI and here.scheme == "https" and here.netloc.endswith(".api.openai.com")
    if key and (here[:2] == there[:2] or regional):
        return key
    unbound = home == OPENAI and not key.startswith("sk-")
    return os.environ.get(SERVER_KEY) or (key if unbound else None)
