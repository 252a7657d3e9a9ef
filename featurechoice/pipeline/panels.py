"""Whom a command asks: the models that the user names, or those of a run that this user made."""

from collections.abc import Mapping, Sequence
from typing import Any

from featurechoice.data.disk import PathLike, read_text
from featurechoice.errors import InputError
from featurechoice.llm import Door, Settings
from featurechoice.runs.folder import Folder
from featurechoice.runs.user_state import seal
from featurechoice.stages.panel import ModelPanel
from featurechoice.stages.prompting import Prompts, read_prompts

_SENDING = ("live", "batch")


def make_panel(
    folder: Folder,
    calls: Settings,
    model: str | Sequence[str] | None,
    group_model: str | None = None,
    context: str | None = None,
    context_file: PathLike | None = None,
    prompts: PathLike | None = None,
) -> ModelPanel:
    judges = _judges(model)
    if context is not None and context_file is not None:
        raise InputError("Give --context or --context-file, not both.")
    context = read_text(context_file) if context_file is not None else context or ""
    wording = Prompts(context.strip(), read_prompts(prompts), folder.first_format)
    return ModelPanel(Door(folder.path, calls), wording, judges, group_model or judges[0])


def describe_panel(panel: ModelPanel) -> dict[str, Any]:
    """What an answer depends on, for the summary: enough to ask about new items in the same way."""
    built_in = read_prompts()
    return {
        "model": list(panel.judges),
        "group_model": panel.editor,
        "context": panel.prompts.context,
        "prompts": {
            name: text for name, text in panel.prompts.instructions.items() if text != built_in[name]
        },
        "sampling": panel.door.settings.sampling,
    }


def route_seal(models: Sequence[str], calls: Mapping[str, Any], group_model: str | None = None) -> str | None:
    """Saved in a run, it shows that this user has sent texts to those models at that address."""
    return seal([list(models), group_model, calls.get("api_base")]) if calls.get("via") in _SENDING else None


def panel_of_run(
    folder: Folder, model: str | Sequence[str] | None, given: Mapping[str, Any], *, dry_run: bool = False
) -> ModelPanel:
    """The judges, context and prompts of a run, with the call options that are `given` now.

    A folder can be anybody's, so its models and address are used only if it bears this user's seal on them.
    """
    saved = folder.settings
    judges, calls = _judges(model or saved.get("model")), saved.get("calls", {})
    sealed_with = {route_seal(judges, calls, editor): editor for editor in (saved.get("group_model"), None)}
    mine = saved.get("seal") is not None and saved["seal"] in sealed_with
    inherited = ["temperature", "reasoning_effort"] if judges == saved.get("model") else []
    if mine:
        inherited += ["via", "api_base"]
    elif not model:
        inherited += ["via"]
    kept = {name: calls[name] for name in inherited if calls.get(name) not in (None, "offline")}
    settings = Settings(**kept | dict(given))
    if not (mine or model or dry_run) and settings.via in _SENDING:
        flags = [f"--model {name}" for name in judges]
        flags += [f"--api-base {calls['api_base']}"] if calls.get("api_base") else []
        raise InputError(
            f"Nothing shows that you chose the judge of the run in {folder.path}, and a folder alone cannot "
            f"say where your texts and your key go. It names: {' '.join(flags)}. If you trust that, give it "
            "yourself this once; or name another --model."
        )
    prompts = Prompts(
        saved.get("context") or "", read_prompts() | saved.get("prompts", {}), folder.first_format
    )
    door = Door(folder.path, settings)
    if "api_base" in kept and "api_base" not in given and (editor := sealed_with[saved["seal"]]):
        door.expect([editor])  # The run's address may have been this model's, not the judges'.
    return ModelPanel(door, prompts, judges, judges[0])


def _judges(model: str | Sequence[str] | None) -> list[str]:
    judges = list(dict.fromkeys([model] if isinstance(model, str) else model or ()))
    if not judges or not all(name.strip() for name in judges):
        raise InputError("Name the judge with --model, such as openai/gpt-5.4-mini.")
    return judges
