"""The flags that several commands share.

A flag that is not given is not passed on, so every default lives in the Python function alone, and `refit`
can tell a changed setting from a kept one.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

Flags = list[inspect.Parameter]


def panel(title: str, **flags: tuple[Any, str, str]) -> Flags:
    """Each flag as its type, the word for its value, and its help."""
    return [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                kind | None, typer.Option(metavar=value or None, help=text, rich_help_panel=title)
            ],
        )
        for name, (kind, value, text) in flags.items()
    ]


COLUMNS = panel(
    "Input",
    id_column=(str, "COLUMN", "The items' column of ids, if not id."),
    text_column=(str, "COLUMN", "The items' column of texts, if not text."),
)
ITEMS = panel("Input", items=(Path, "FILE", "The items' texts or covariates.")) + COLUMNS
RATINGS = panel("Input", ratings=(Path, "CSV", "Direct ratings to fuse: id, then a column per feature."))
GROUPING = panel(
    "Grouping",
    codebook=(Path, "CSV", "A grouping to use as it is."),
    model=(str, "NAME", "Groups phrases and reads free-text reasons. Without it, grouping is local."),
)
WORDING = panel(
    "Prompts",
    group_model=(str, "NAME", "Writes the rubric and groups the phrases, if not --model."),
    context=(str, "TEXT", "What the texts are for."),
    context_file=(Path, "FILE", "The same, from a file."),
    prompts=(Path, "FOLDER", "Files that replace the built-in prompts of the same names."),
)
FIT = panel(
    "Fit",
    backend=(str, "mle|nuts", "Optimise (default), or sample the posterior."),
    ridge=(str, "auto|NUMBER", "The scores' prior precision; auto (default) learns it per feature."),
    preset=(str, "paper|none", "The paper's ridge, errors and screen."),
    keep_all=(bool, "", "Skip the screen."),
    keep=(list[str], "FEATURE", "Keep this feature whatever the screen says. Repeatable."),
    drop=(list[str], "FEATURE", 'Cut this feature from the rubric. Repeatable; "" undoes it.'),
    max_features=(int, "N", "Cut the rubric to its N most important features (24 in discover)."),
    min_reliability=(float, "R", "The screen's floor on reliability (0.5)."),
    max_kappa=(float, "K", "The paper preset's limit on kappa (10)."),
    min_rho=(float, "R", "The paper preset's floor on rho (0.75)."),
    citation=(str, "FORMULA", "Covariates of whether a feature is cited."),
    winner=(str, "FORMULA", "Covariates of which item wins; 0 removes the position effect."),
    prior=(str, "FORMULA", "Item covariates of the scores' prior mean."),
    discrimination=(str, "COLUMN", "Let each value of a column, such as judge, see gaps at its own scale."),
    winner_only=(bool, "", "Plain Bradley-Terry: ignore whether a feature is cited."),
    competition=(bool, "", "Let a pair's other differences crowd a citation out."),
    errors=(str, "laplace|sandwich", "The kind of standard errors (laplace)."),
    optimizer=(str, "jaxopt|optax", "Whose L-BFGS to use (jaxopt)."),
    max_iterations=(int, "N", "The optimiser's limit (5000)."),
    chains=(int, "N", "NUTS chains (2)."),
    draws=(int, "N", "NUTS draws per chain (1000)."),
    warmup=(int, "N", "NUTS adaptation steps per chain (300)."),
    seed=(int, "N", "Seeds the pairs and the sampler (0)."),
    calibrate=(bool, "", "Check the fit on held-out comparisons. By default, where that is quick."),
)
OUTCOME = panel("Fit", outcome=(str, "COLUMN", "Grades or labels to explain. No model sees them."))


def takes(*groups: Flags) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add flags to a command, which receives those that were given as `**options`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_given(**options: Any) -> None:
            command(**_given(options))

        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        parameters = own + [flag for group in groups for flag in group]
        with_given.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_given.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_given

    return decorate


def _given(options: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None and value != []}
    if "price" in given:
        from featurechoice.llm import parse_prices

        given["price"] = parse_prices(given["price"])
    if given.get("preset") == "none":
        given["preset"] = None
    return given
