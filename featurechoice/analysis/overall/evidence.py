"""The choices, the holistic ratings and what is known of the features, as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from featurechoice.analysis.overall.messages import Pairs
from featurechoice.analysis.overall.order import Order, order_of
from featurechoice.data.logs.columns import BLIND, PROMPT, SYSTEM
from featurechoice.data.verdicts import CHOICES
from featurechoice.inference.design.formulas import LOG_LENGTH
from featurechoice.inference.design.graph import Graph
from featurechoice.model.overall import Rubric

POSITION, LENGTH, FIRST_SYSTEM = 0, 1, 2  # columns of the terms
MOST_SYSTEMS = 200


class Known(NamedTuple):
    """Items by features, in standard deviations: a fit's scores, their errors and the part that is shared."""

    mean: pd.DataFrame
    se: pd.DataFrame
    shared: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Evidence:
    """N comparisons with an overall choice among n items, which need not all have been compared."""

    items: pd.Index
    features: pd.Index
    graph: Graph
    choice: np.ndarray  # (N,)
    blind: np.ndarray  # (N,)
    verdicts: np.ndarray  # (N, K) NaN where missing, or where the feature's scores are taken as known
    reread: np.ndarray  # (K,)
    known: np.ndarray  # (3, n, K) as in `Known`; mean 0 and error 1 where nothing is
    length: np.ndarray  # (n,) centred log word count, NaN where unknown
    systems: pd.Categorical  # (n,)
    prompts: np.ndarray | None  # (N,) codes
    holistic: np.ndarray  # (n,) standardised, NaN where there is none
    order: Order

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs(self.graph)

    @cached_property
    def ends(self) -> np.ndarray:
        return np.column_stack([self.graph.first, self.graph.second])

    @cached_property
    def compared(self) -> np.ndarray:
        return np.bincount(self.ends.ravel(), minlength=len(self.items)) > 0

    @cached_property
    def voice(self) -> np.ndarray:
        """Each comparison's share in its verdicts: a pair judged many times is described only once."""
        described = self.pairs.from_rows @ (self.blind * 1.0)
        return 1 / np.where(self.blind, described[self.pairs.of_row], 1)

    @cached_property
    def terms(self) -> np.ndarray:
        """Per comparison: position, the log length ratio, and a contrast for each system."""
        codes = self.systems.codes[self.ends][..., None] == np.arange(len(self.systems.categories))
        length = np.nan_to_num(self.graph.incidence @ self.length)
        return np.column_stack([self.order.term, length, codes[:, 0].astype(float) - codes[:, 1]])

    @property
    def has_length(self) -> bool:
        return bool(np.abs(self.terms[:, LENGTH]).max() > 1e-9)

    @cached_property
    def covariates(self) -> np.ndarray:
        """Per item, what its features may go with: its length, and how often its system wins."""
        contrasts = self.terms[:, FIRST_SYSTEM:]
        strength = self.choice @ contrasts / (np.abs(contrasts).sum(axis=0) + 1)
        columns = np.column_stack([np.nan_to_num(self.length), np.append(strength, 0)[self.systems.codes]])
        columns = self.graph.centre(columns)
        return columns / np.sqrt(np.sum(columns**2, axis=0) / self.graph.freedom.sum() + 1e-9)

    @cached_property
    def degree(self) -> float:
        """With how many others a compared text is compared, on average."""
        return self.pairs.ends.size / self.compared.sum()

    @cached_property
    def valence(self) -> np.ndarray:
        return np.sign(self.choice @ np.nan_to_num(self.verdicts))

    @cached_property
    def for_the_loser(self) -> float:
        """The share of the judge's own verdicts that go against its choice."""
        favour = (self.verdicts * self.choice[:, None] * self.valence)[~self.blind]
        return (np.sum(favour < 0) + 0.5) / (np.sum(np.abs(favour) > 0) + 1)

    @cached_property
    def rubric(self) -> Rubric:
        return Rubric(
            reread=self.reread * 1.0,
            valence=self.valence,
            covariance=self.covariates.T @ self.covariates / self.graph.freedom.sum(),
            holistic=np.isfinite(self.holistic).any() * 1.0,
            vagueness=self.reread.any() * self.reread.all() * 4 / (2 + self.degree),
            candour=np.clip(5 * self.for_the_loser - 0.25, 0, 1),
        )


def gather(
    table: pd.DataFrame,
    reread: list[str],
    about_items: pd.DataFrame,
    *,
    known: Known | None = None,
    holistic: pd.Series | None = None,
) -> Evidence:
    """`table` has a choice in every row. `about_items` is indexed by every item that is to be scored."""
    items = about_items.index
    taken = [] if known is None else [name for name in known.mean if name not in reread]
    features = pd.Index([*reread, *taken], name="feature")
    first, second = (items.get_indexer(table[end]) for end in ("first", "second"))
    graph, choice = Graph(first, second, len(items)), table["overall"].map(CHOICES).to_numpy(float)
    holistic = pd.Series(np.nan, items) if holistic is None else holistic.reindex(items)
    parts = known or [pd.DataFrame()] * 3
    length = about_items.get(LOG_LENGTH, pd.Series(np.nan, items)).astype(float)
    systems = about_items.get(SYSTEM, pd.Series(None, items, object))
    return Evidence(
        items=items,
        features=features,
        graph=graph,
        choice=choice,
        blind=(table[BLIND] == 1).to_numpy() if BLIND in table else np.zeros(len(table), bool),
        verdicts=table[reread].reindex(columns=features).to_numpy(float),
        reread=features.isin(reread),
        known=np.stack(
            [
                part.reindex(index=items, columns=features).astype(float).fillna(empty).to_numpy(float)
                for part, empty in zip(parts, (0, 1, 0), strict=True)
            ]
        ),
        length=(length - length.mean()).to_numpy(float),
        systems=pd.Categorical(systems if 1 < systems.nunique() <= MOST_SYSTEMS else [None] * len(items)),
        prompts=prompt_codes(table, about_items),
        holistic=_standardised(holistic, graph, choice),
        order=order_of(table, about_items),
    )


def prompt_codes(table: pd.DataFrame, about_items: pd.DataFrame) -> np.ndarray | None:
    """A number for each comparison's prompt, if its two texts always answer the same one."""
    if PROMPT not in about_items:
        return None
    codes = pd.Series(pd.factorize(about_items[PROMPT])[0], about_items.index)
    first, second = (table[end].map(codes).to_numpy() for end in ("first", "second"))
    return pd.factorize(first)[0] if (first == second).all() and first.min() >= 0 else None


def _standardised(ratings: pd.Series, graph: Graph, choice: np.ndarray) -> np.ndarray:
    """Turned round where the choices clearly show that a low rating is a good one, as with ranks."""
    values = ((ratings - ratings.mean()) / (ratings.std() or np.nan)).to_numpy(float)
    agreement = np.nan_to_num(choice * (graph.incidence @ values))
    return -values if agreement.sum() < -3 * np.linalg.norm(agreement) else values
