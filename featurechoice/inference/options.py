"""The settings of a fit. Imports no numerical library, so that the command line can read it at once."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

from featurechoice.errors import InputError

if TYPE_CHECKING:
    from featurechoice.model.channels.base import Channel

PAPER_RIDGE = 0.001
_CHOICES = {
    "backend": ("mle", "nuts"),
    "preset": (None, "paper"),
    "optimizer": ("jaxopt", "optax"),
    "errors": (None, "laplace", "sandwich"),
}
_LEAST = {"max_iterations": 1, "chains": 1, "draws": 10, "warmup": 10, "seed": 0}
_PYTHON_ONLY = ("citation_function", "priors", "channels")


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """How to fit. Every function and command that fits takes these as keywords or flags.

    Attributes:
        backend: "mle" optimises; "nuts" samples the posterior of the kept features.
        ridge: "auto" learns a prior spread per feature; a number is the exact penalised MLE. Left out,
            it is "auto", or the preset's.
        preset: "paper" is ridge 0.001, sandwich errors and the screen on kappa and rho.
        keep_all: Skip the screen.
        keep: Features to keep whatever the screen says.
        drop: Features to cut from the rubric.
        max_features: Cut the rubric to this many of the features that pass, in the order of the table.
        min_reliability: The default screen's floor on reliability.
        max_kappa: The paper preset's limit on kappa.
        min_rho: The paper preset's floor on rho.
        citation: Formula of comparison-level terms in the citation channel.
        winner: The same for the winner channel. "0" removes the position effect.
        prior: Formula of item-level terms in the scores' prior mean.
        discrimination: A column of the comparisons, such as "judge", whose values each see gaps at their own
            scale.
        winner_only: Switch the citation stage off: one Bradley-Terry model per feature.
        competition: Let a pair's other differences crowd a citation out.
        errors: "laplace" or "sandwich" standard errors. Left out, Laplace, or the preset's.
        optimizer: Whose L-BFGS to use.
        max_iterations: The optimiser's limit.
        chains: NUTS chains.
        draws: Draws kept per chain.
        warmup: Adaptation steps per chain.
        seed: Seeds the sampler.
        citation_function: A JAX function of the score gap to use in place of log(2 cosh).
        priors: NumPyro distributions for NUTS, under the keys "spread" and "coefficient".
        channels: All the ways in which the scores are observed, in place of citations, winners and ratings.
    """

    backend: Literal["mle", "nuts"] = "mle"
    ridge: float | str | None = None
    preset: Literal["paper"] | None = None
    keep_all: bool = False
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    max_features: int | None = None
    min_reliability: float = 0.5
    max_kappa: float = 10.0
    min_rho: float = 0.75
    citation: str | None = None
    winner: str | None = None
    prior: str | None = None
    discrimination: str | None = None
    winner_only: bool = False
    competition: bool = False
    errors: Literal["laplace", "sandwich"] | None = None
    optimizer: Literal["jaxopt", "optax"] = "jaxopt"
    max_iterations: int = 5000
    chains: int = 2
    draws: int = 1000
    warmup: int = 300
    seed: int = 0
    citation_function: Callable[[Any], Any] | None = None
    priors: Mapping[str, Any] | None = None
    channels: "Sequence[Channel] | None" = None

    def __post_init__(self) -> None:
        for name, allowed in _CHOICES.items():
            if getattr(self, name) not in allowed:
                known = " or ".join(repr(choice) for choice in allowed if choice)
                raise InputError(f"{name} must be {known}, not {getattr(self, name)!r}.")
        for name, least in _LEAST.items():
            if getattr(self, name) < least:
                raise InputError(f"{name} must be at least {least}, not {getattr(self, name)}.")
        object.__setattr__(self, "ridge", _parse_ridge(self.ridge))
        for name in ("keep", "drop"):
            names = getattr(self, name)
            object.__setattr__(self, name, tuple(filter(None, [names] if isinstance(names, str) else names)))
        if self.max_features is not None and self.max_features < 1:
            raise InputError(f"max_features must be at least 1, not {self.max_features}.")
        if self.channels is not None and (
            not self.channels or any(isinstance(c, type) for c in self.channels)
        ):
            raise InputError("channels takes a list of instances, such as [fc.Citation(), fc.Winner()].")
        if self.fixed_ridge == 0 and (self.backend == "nuts" or self.prior):
            raise InputError("NUTS and prior terms need a prior on the scores: use a ridge above 0, or auto.")
        if self.priors and self.backend != "nuts":
            raise InputError('Your own priors need backend="nuts".')
        if unknown := set(self.priors or ()) - {"spread", "coefficient"}:
            raise InputError(f"priors takes the keys 'spread' and 'coefficient', not {sorted(unknown)}.")

    @property
    def fixed_ridge(self) -> float | None:
        """The ridge in force, or None when it is learned."""
        if self.ridge is None:
            return PAPER_RIDGE if self.preset == "paper" else None
        return None if self.ridge == "auto" else float(self.ridge)

    @property
    def sandwich(self) -> bool:
        """Whether the optimiser's intervals use sandwich errors."""
        return self.errors == "sandwich" or (self.errors is None and self.preset == "paper")

    @property
    def has_position(self) -> bool:
        """Whether the winner formula keeps its intercept, the position effect."""
        return not re.search(r"(^|\+)\s*0\s*($|\+)|-\s*1\s*($|\+)", self.winner or "")

    @property
    def has_own_code(self) -> bool:
        """Whether the density holds a function or channel of the user's, which no file can."""
        return self.citation_function is not None or self.channels is not None

    def to_json(self) -> dict[str, Any]:
        """The settings that a file can hold: all but the user's own code."""
        saved = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in _PYTHON_ONLY}
        return {**saved, "keep": list(self.keep), "drop": list(self.drop)}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "FitOptions":
        """The inverse of `to_json`."""
        return cls(**saved)


def _parse_ridge(ridge: float | str | None) -> float | str | None:
    if ridge is None or ridge == "auto":
        return ridge
    try:
        number = float(ridge)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise InputError(f"ridge must be 'auto' or a number of 0 or more, not {ridge!r}.")
    return number
