"""Take a folder for a command, and keep its summary true however the command ends."""

import platform
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from featurechoice.data.folder import SUMMARY, PathLike, locked, read_summary, write_summary
from featurechoice.errors import FeatureChoiceWarning, InputError, Paused
from featurechoice.pipeline.ledger import Ledger
from featurechoice.stages.panel import Panel

_WRITTEN = [
    "items.csv",
    "pairs.csv",
    "rationales.jsonl",
    "verdicts.csv",
    "ratings.csv",
    "scores.csv",
    "features.csv",
    "coefficients.csv",
    "report.html",
]


def is_file(source: object, path: Path) -> bool:
    """Whether an argument, which may be a table, names the file at `path`."""
    return isinstance(source, str | Path) and Path(source).resolve() == path.resolve()


@contextmanager
def workspace(
    out: PathLike,
    command: str,
    settings: Mapping[str, Any],
    *,
    source: object = None,
    panel: Panel | None = None,
) -> Iterator[Ledger]:
    """Lock `out` for a command whose main input is `source`."""
    with locked(out) as folder:
        _check_free(folder, command, source)
        versions = {name: version(name) for name in ("featurechoice", "jax", "numpyro", "litellm")}
        versions["python"] = platform.python_version()
        update_summary(folder, command=command, versions=versions, settings=settings)
        try:
            yield Ledger.recovered(folder)
        finally:
            if panel is not None:
                record_usage(panel)


def update_summary(folder: Path, **changes: Any) -> dict[str, Any]:
    """Change the given entries. Settings are merged, so those of an earlier command on the folder stay."""
    summary = read_summary(folder) if (folder / SUMMARY).exists() else {}
    settings = {**summary.get("settings", {}), **changes.get("settings", {})}
    write_summary({**summary, **changes, "settings": settings}, folder)
    return read_summary(folder)


def record_usage(panel: Panel) -> None:
    usage = panel.door.usage()
    costs = [stage.cost for stage in usage.values()]
    update_summary(
        panel.door.folder,
        usage={stage: asdict(totals) for stage, totals in usage.items()},
        calls=sum(stage.calls for stage in usage.values()),
        tokens={
            "input": sum(stage.input_tokens for stage in usage.values()),
            "output": sum(stage.output_tokens for stage in usage.values()),
        },
        cost=None if None in costs else sum(cost or 0.0 for cost in costs),
        failed_calls={stage: len(failed) for stage, failed in panel.door.failures.items() if failed},
    )


def warn_of_failures(panel: Panel) -> None:
    for stage, failed in panel.door.failures.items():
        if failed and stage not in panel.cut_short:
            label, reason = next(iter(failed.items()))
            warnings.warn(
                f"{stage}: {len(failed)} calls got no usable answer and count as missing (for {label}: "
                f"{reason}). --retry-failed asks them again.",
                FeatureChoiceWarning,
                stacklevel=2,
            )


def pause_if_short(panel: Panel, essential: Sequence[str]) -> None:
    """Once the scores are written: say where the budget ran out, and pause if that was in `essential`."""
    if not (short := list(dict.fromkeys(panel.cut_short))):
        return
    message = (
        f"The budget ran out in: {', '.join(short)}. The scores in {panel.door.folder} rest on the answers "
        "that it bought. Raise --budget and run the same command again to finish."
    )
    if set(short) & set(essential):
        raise Paused(message)
    warnings.warn(message, FeatureChoiceWarning, stacklevel=2)


def _check_free(folder: Path, command: str, source: object) -> None:
    """Refuse to write over someone else's files, or over a run of another kind."""
    if (folder / SUMMARY).exists():
        earlier = read_summary(folder).get("command")
        continues = command != "fit" and is_file(source, folder / "rationales.jsonl")
        resumes = command == "discover" and (folder / "pairs.csv").exists()
        if earlier != command and not continues and not resumes:
            raise InputError(
                f"{folder} holds a run made by `{earlier}`. Use `refit` on it, or another --out."
            )
        return
    for name in _WRITTEN:
        own = name in ("rationales.jsonl", "verdicts.csv") and is_file(source, folder / name)
        if (folder / name).exists() and not own:
            raise InputError(f"The run would overwrite {folder / name}. Choose another --out.")
