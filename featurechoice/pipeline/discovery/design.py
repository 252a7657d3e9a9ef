"""The choices that shape a run of `discover`, and the sizes that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from featurechoice.data.limits import MAX_FEATURES, check_limit
from featurechoice.errors import InputError

MOST_FEATURES = 24
TARGET_RELIABILITY = 0.8
MOST_ROUNDS = 10
CHECKED_TEXTS = 30
MOST_TARGETED_PAIRS = 12
_FIXED_CALLS = 250  # About what a run makes beside one rating of every text.

_CHOICES = {
    "method": ("fused", "pairwise"),
    "stop_after": (None, "compare", "group"),
    "pairing": ("random", "adaptive"),
}
_LEAST = {"degree": 2, "sample": 2, "looks": 0, "repeats": 1, "rounds": 0, "allowance": 0}


@dataclass(frozen=True, kw_only=True)
class Design:
    """See `discover` for the meaning of each field."""

    method: str = "fused"
    degree: int | None = None
    within: str | None = None
    show: Sequence[str] = ()
    sample: int | None = None
    seed: int = 0
    features: Mapping[str, str] = field(default_factory=dict)
    promote: Sequence[str] = ()
    max_features: int | None = None
    looks: int = 3
    repeats: int = 1
    rounds: int | None = None
    target_reliability: float | None = None
    allowance: int | None = None
    pairing: str = "random"
    stop_after: str | None = None

    def __post_init__(self) -> None:
        for name, allowed in _CHOICES.items():
            if (value := getattr(self, name)) not in allowed:
                known = " or ".join(filter(None, allowed))
                raise InputError(f"--{name.replace('_', '-')} must be {known}, not {value!r}.")
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"--{name} must be at least {least}, not {value}.")
        if self.target_reliability is not None and not 0 < self.target_reliability < 1:
            raise InputError(f"--target-reliability must lie between 0 and 1, not {self.target_reliability}.")
        for name in ("sample", "promote", "allowance"):
            if getattr(self, name) and not self.fused:
                raise InputError(f"--{name} is about rating the texts, so it needs --method fused.")
        check_limit(len(self.features), MAX_FEATURES, "Features in --features", "Merge or remove some.")
        check_limit(self.most_features, MAX_FEATURES, "--max-features", "Give a smaller number.")

    @property
    def fused(self) -> bool:
        return self.method == "fused"

    @property
    def sized_by_degree(self) -> bool:
        """Whether every text of a sample gets its share of open comparisons, as opposed to a fixed few."""
        return not self.fused or bool(self.degree or self.sample)

    @property
    def most_features(self) -> int:
        return self.max_features or MOST_FEATURES

    @property
    def target(self) -> float:
        return self.target_reliability or TARGET_RELIABILITY

    @property
    def most_rounds(self) -> int:
        if self.rounds is not None:
            return self.rounds
        return MOST_ROUNDS if self.target_reliability else 0

    def allowance_for(self, texts: int) -> int:
        """The calls that the check may ask for: a tenth of the run's, or more for a target of the user's."""
        if self.allowance is not None:
            return self.allowance
        return self.most_rounds * texts if self.target_reliability else (texts + _FIXED_CALLS) // 10


def opening_pairs(texts: int) -> int:
    """Open comparisons before the rubric is written. Second looks add to them while new things turn up."""
    return min(80, 2 * texts, texts * (texts - 1) // 2)


def pairs_per_look(texts: int) -> int:
    return min(20, texts)


def texts_rated_first(texts: int) -> int:
    """Those rated before the rubric is complete. A late feature costs a second call for these alone."""
    return min(texts, max(50, min(texts // 4, 250), min(texts // 10, 1500)))


def pairs_to_check(texts: int) -> int:
    """Several per text, because only a judge's consistency tells wrong ratings from noisy comparisons."""
    return min(50, 2 * texts)


def texts_to_verify(texts: int) -> int:
    """Where nothing is rated, features that the user gives are put to the judge by name on these many."""
    return min(texts, 200)


def pairs_to_verify(texts: int) -> int:
    """Two or more comparisons per text: with fewer, the screen cannot see that a judge is consistent."""
    return max(texts_to_verify(texts), min(2 * texts, 100))
