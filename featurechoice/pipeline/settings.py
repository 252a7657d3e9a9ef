"""Sort a command's keyword arguments into those of the fit and those of the calls."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from featurechoice.data.folder import PathLike, read_summary, read_text
from featurechoice.errors import InputError
from featurechoice.inference.options import FitOptions
from featurechoice.llm import Door, Settings
from featurechoice.stages.panel import Panel
from featurechoice.stages.prompting import Prompts, read_prompts


def split_options(options: Mapping[str, Any]) -> tuple[FitOptions, Settings]:
    of_calls = {field.name for field in fields(Settings)}
    calls = Settings(**{name: value for name, value in options.items() if name in of_calls})
    return FitOptions(**{name: value for name, value in options.items() if name not in of_calls}), calls


def make_panel(
    folder: PathLike,
    calls: Settings,
    model: str | Sequence[str] | None,
    group_model: str | None = None,
    context: str | None = None,
    context_file: PathLike | None = None,
    prompts: PathLike | None = None,
) -> Panel:
    judges = list(dict.fromkeys([model] if isinstance(model, str) else model or ()))
    if not judges or not all(name.strip() for name in judges):
        raise InputError("Name the judge with --model, such as openai/gpt-5.4-mini.")
    if context is not None and context_file is not None:
        raise InputError("Give --context or --context-file, not both.")
    context = read_text(context_file) if context_file is not None else context or ""
    wording = Prompts(context.strip(), read_prompts(prompts))
    return Panel(Door(folder, calls), wording, judges, group_model or judges[0])


def describe_panel(panel: Panel) -> dict[str, Any]:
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


def panel_of_run(folder: PathLike, door: Door, model: str | Sequence[str] | None = None) -> Panel:
    """The judges, context and prompts that a run was made with, behind another door."""
    saved = read_summary(folder).get("settings", {})
    panel = make_panel(folder, door.settings, model or saved.get("model"), context=saved.get("context"))
    prompts = Prompts(panel.prompts.context, read_prompts() | saved.get("prompts", {}))
    return Panel(door, prompts, panel.judges, panel.editor)
