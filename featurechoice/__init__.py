"""Turn a pile of texts into a rubric: named features, scores with intervals, and the evidence.

Names load on first use, so that importing the package costs nothing and changes no global setting.
"""

from importlib import import_module
from typing import Any

from featurechoice.errors import (
    ConvergenceWarning,
    FeatureChoiceError,
    FeatureChoiceWarning,
    InputError,
    IntervalWarning,
    Paused,
)

__version__ = "0.1.0"

_HOMES = {
    "demo": "pipeline.demo",
    "discover": "pipeline.discover",
    "analyze": "pipeline.analyze",
    "fit": "pipeline.fit",
    "refit": "pipeline.fit",
    "predict": "pipeline.fit",
    "write_report": "pipeline.fit",
    "audit": "pipeline.audit",
    "compare": "report.comparison",
    "numpyro_model": "inference.nuts",
    "score": "pipeline.score",
    "RubricTransformer": "pipeline.transformer",
    "groups": "pipeline.groups",
    "validate": "pipeline.validate",
    "explain": "pipeline.explain",
    "export": "pipeline.export",
    "embed": "stages.embed",
    "load": "runs.run",
    "Run": "runs.run",
    "FitOptions": "inference.options",
    "calibrate": "analysis.calibration",
    "simulate": "analysis.simulation",
    "simulate_verdicts": "analysis.simulation",
}

__all__ = [
    "ConvergenceWarning",
    "FeatureChoiceError",
    "FeatureChoiceWarning",
    "InputError",
    "IntervalWarning",
    "Paused",
    "plots",
    *_HOMES,
]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("featurechoice.report.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'featurechoice' has no attribute {name!r}")
    return getattr(import_module(f"featurechoice.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
