"""The budget and the prices that a folder remembers, so that every later command obeys them."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from featurechoice.errors import InputError
from featurechoice.llm.settings import ANY_MODEL, Settings
from featurechoice.llm.store import Store, open_store
from featurechoice.runs.summary import read_summary


@dataclass(frozen=True)
class Cap:
    budget: float | None
    prices: Mapping[str, tuple[float, float]]

    @classmethod
    def of_folder(cls, folder: Path, given: float | None) -> Self:
        """The cap in force: the budget given now, of which infinity lifts it, or else the folder's."""
        with open_store(folder, create=False) as store:
            models = [row["model"] for row in store.charges()]
            try:
                saved = store.term("cap") or _in_summary(folder)
                earlier = Settings(budget=saved.get("budget"), price=saved.get("price"))
            except (ValueError, TypeError, AttributeError):
                raise InputError(f"The budget or a price that is saved in {folder} is damaged.") from None
        budget = earlier.budget if given is None else given
        prices = _by_model(earlier, [*models, *earlier.prices])
        return cls(None if budget == math.inf else budget, prices)

    def save(self, store: Store, settings: Settings, models: Iterable[str]) -> None:
        """A price for "every model" is kept for those named now, so that 0,0 never covers a later one."""
        prices = {**self.prices, **_by_model(settings, models)}
        store.set_term("cap", {"budget": self.budget, "price": prices})


def _by_model(settings: Settings, models: Iterable[str]) -> dict[str, tuple[float, float]]:
    return {model: price for model in models if model != ANY_MODEL and (price := settings.price_of(model))}


def _in_summary(folder: Path) -> Any:
    """Where format 1 keeps the cap."""
    with suppress(InputError, AttributeError):
        return read_summary(folder).get("settings", {}).get("calls") or {}
    return {}
