"""The keywords that several commands share, typed, and sorted into those of the fit and of the calls."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar

from featurechoice.errors import InputError
from featurechoice.inference.options import FitOptions
from featurechoice.llm import CallOptions, Settings

if TYPE_CHECKING:
    from featurechoice.model.channels.base import Channel

T = TypeVar("T")

OF_THE_FIT = tuple(field.name for field in fields(FitOptions))
OF_THE_CALLS = tuple(CallOptions.__annotations__)


class FitKeywords(TypedDict, total=False):
    """The fields of `FitOptions`."""

    backend: Literal["mle", "nuts"]
    ridge: float | str | None
    preset: Literal["paper"] | None
    keep_all: bool
    keep: str | Sequence[str]
    drop: str | Sequence[str]
    max_features: int | None
    min_reliability: float
    max_kappa: float
    min_rho: float
    citation: str | None
    winner: str | None
    prior: str | None
    discrimination: str | None
    winner_only: bool
    competition: bool
    errors: Literal["laplace", "sandwich"] | None
    optimizer: Literal["jaxopt", "optax"]
    max_iterations: int
    chains: int
    draws: int
    warmup: int
    seed: int
    citation_function: Callable[[Any], Any] | None
    priors: Mapping[str, Any] | None
    channels: "Sequence[Channel] | None"


class FitAndCallKeywords(FitKeywords, CallOptions, total=False):
    """The fields of `FitOptions` and of `llm.Settings`."""


def refuse_unknown(command: str, given: Collection[str], known: Collection[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        close = get_close_matches(unknown[0], known, n=1, cutoff=0.7)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise InputError(f"{command} has no option {unknown[0]!r}.{hint}")


def split_options(options: Mapping[str, Any]) -> tuple[FitOptions, Settings]:
    calls = Settings(**{name: value for name, value in options.items() if name in OF_THE_CALLS})
    return FitOptions(**{name: value for name, value in options.items() if name in OF_THE_FIT}), calls


def several(values: T | Sequence[T]) -> list[T]:
    """An option that takes one value or many, as a list."""
    return list(values) if isinstance(values, list | tuple) else [] if values is None else [values]  # type: ignore[list-item]
