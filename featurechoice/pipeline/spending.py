"""Keep a run's totals true however a command ends, and say what its calls left undone."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict

from featurechoice.errors import FeatureChoiceWarning, Paused
from featurechoice.pipeline.panels import route_seal
from featurechoice.runs.folder import Folder
from featurechoice.stages.panel import ModelPanel


@contextmanager
def paying(folder: Folder, panel: ModelPanel) -> Iterator[None]:
    """Lock a run while a further command makes calls from it."""
    with folder.locked():
        saved, calls = folder.settings, panel.door.settings.to_json()
        seal, route = route_seal(panel.judges, calls), (saved.get("model") or (), saved.get("calls", {}))
        sealed = saved.get("seal") == route_seal(*route, saved.get("group_model"))
        if seal and seal == route_seal(*route) and not sealed:  # The user has named the run's own judge.
            folder.update_summary(settings={"seal": seal})
        try:
            yield
        finally:
            record_usage(folder, panel)


def record_usage(folder: Folder, panel: ModelPanel) -> None:
    """Put the totals of all the folder's calls, and the cap in force, in its summary."""
    usage, failures = panel.door.usage(), panel.door.failures
    costs = [stage.cost for stage in usage.values()]
    failed = folder.summary.get("failed_calls", {}) | {stage: len(left) for stage, left in failures.items()}
    calls = folder.settings.get("calls", {}) | {"budget": panel.door.settings.to_json()["budget"]}
    folder.update_summary(
        settings={"calls": calls},
        usage={stage: asdict(totals) for stage, totals in usage.items()},
        calls=sum(stage.calls for stage in usage.values()),
        tokens={
            "input": sum(stage.input_tokens for stage in usage.values()),
            "output": sum(stage.output_tokens for stage in usage.values()),
        },
        cost=None if None in costs else sum(cost or 0.0 for cost in costs),
        failed_calls={stage: number for stage, number in failed.items() if number},
    )


def warn_of_failures(panel: ModelPanel) -> None:
    for stage, failed in panel.door.failures.items():
        if failed and stage not in panel.cut_short:
            warnings.warn(panel.door.describe_failures(stage), FeatureChoiceWarning, stacklevel=2)


def pause_if_short(panel: ModelPanel, essential: Sequence[str]) -> None:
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
