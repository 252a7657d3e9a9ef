"""Turn a pile of texts into a rubric: named features, scores with intervals, and the evidence.

Names load on first use, so that importing the package costs nothing and changes no global setting.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from featurechoice.errors import (
    ConvergenceWarning,
    FeatureChoiceError,
    FeatureChoiceWarning,
    InputError,
    IntervalWarning,
    Paused,
)

if TYPE_CHECKING:
    from featurechoice.analysis.calibration import calibrate
    from featurechoice.analysis.extending import compare_fits, numpyro_model, numpyro_samples
    from featurechoice.analysis.simulation import simulate, simulate_verdicts
    from featurechoice.inference.options import FitOptions
    from featurechoice.model.channels.base import Cell, Channel, Dataset, Observations, Parameter
    from featurechoice.model.channels.citation import Citation
    from featurechoice.model.channels.rating import Rating
    from featurechoice.model.channels.winner import Winner
    from featurechoice.pipeline.analyze import analyze
    from featurechoice.pipeline.audit import audit
    from featurechoice.pipeline.demo import demo
    from featurechoice.pipeline.discover import discover
    from featurechoice.pipeline.explain import explain
    from featurechoice.pipeline.export import export
    from featurechoice.pipeline.fit import fit, predict, refit, write_report
    from featurechoice.pipeline.groups import groups
    from featurechoice.pipeline.score import score
    from featurechoice.pipeline.transformer import RubricTransformer
    from featurechoice.pipeline.validate import validate
    from featurechoice.report import plots
    from featurechoice.report.comparison import compare
    from featurechoice.report.posterior_check import posterior_check
    from featurechoice.runs.run import Run, load
    from featurechoice.stages.embed import embed

__version__ = "0.2.0"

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
    "numpyro_model": "analysis.extending",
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
    "numpyro_samples": "analysis.extending",
    "compare_fits": "analysis.extending",
    "posterior_check": "report.posterior_check",
    "Citation": "model.channels.citation",
    "Winner": "model.channels.winner",
    "Rating": "model.channels.rating",
    "Channel": "model.channels.base",
    "Cell": "model.channels.base",
    "Dataset": "model.channels.base",
    "Observations": "model.channels.base",
    "Parameter": "model.channels.base",
}

__all__ = [
    "Cell",
    "Channel",
    "Citation",
    "ConvergenceWarning",
    "Dataset",
    "FeatureChoiceError",
    "FeatureChoiceWarning",
    "FitOptions",
    "InputError",
    "IntervalWarning",
    "Observations",
    "Parameter",
    "Paused",
    "Rating",
    "RubricTransformer",
    "Run",
    "Winner",
    "analyze",
    "audit",
    "calibrate",
    "compare",
    "compare_fits",
    "demo",
    "discover",
    "embed",
    "explain",
    "export",
    "fit",
    "groups",
    "load",
    "numpyro_model",
    "numpyro_samples",
    "plots",
    "posterior_check",
    "predict",
    "refit",
    "score",
    "simulate",
    "simulate_verdicts",
    "validate",
    "write_report",
]

if not TYPE_CHECKING:  # so that a type checker refuses a name that is not there

    def __getattr__(name: str) -> object:
        if name == "plots":
            return import_module("featurechoice.report.plots")
        if name not in _HOMES:
            raise AttributeError(f"module 'featurechoice' has no attribute {name!r}")
        return getattr(import_module(f"featurechoice.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
