"""The choices that shape a discovery run. Imports no numerical library, so the command line can read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from featurechoice.errors import InputError

_CHOICES = {
    "method": ("fused", "pairwise"),
    "stop_after": (None, "compare", "group"),
    "pairing": ("random", "adaptive"),
}
_LEAST = {"degree": 2, "sample": 2, "looks": 0, "repeats": 1, "rounds": 0}
MOST_ROUNDS = 10


@dataclass(frozen=True, kw_only=True)
class Design:
    """See `discover` for the meaning of each field."""

    method: str = "fused"
    degree: int | None = None
    within: str | None = None
    sample: int | None = None
    seed: int = 0
    features: Mapping[str, str] = field(default_factory=dict)
    looks: int = 3
    repeats: int = 1
    rounds: int | None = None
    target_reliability: float | None = None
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
        if self.sample and not self.fused:
            raise InputError("--sample rates the other items, so it needs --method fused.")

    @property
    def fused(self) -> bool:
        return self.method == "fused"

    @property
    def most_rounds(self) -> int:
        if self.rounds is not None:
            return self.rounds
        return MOST_ROUNDS if self.target_reliability else 0

    @staticmethod
    def pairs_to_look_at(items: int) -> int:
        return min(max(items // 5, 10), 100, items)

    @staticmethod
    def texts_to_survey(items: int) -> int:
        return min(items, 40)

    @staticmethod
    def items_to_verify(items: int) -> int:
        return min(items, 200)

    @classmethod
    def pairs_to_verify(cls, items: int) -> int:
        """Two or more comparisons per item: with fewer, the screen cannot see that a judge is consistent."""
        return max(cls.items_to_verify(items), min(2 * items, 100))
