"""Who is compared with whom: each text's group, its cluster, and the covariates to hold fixed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from featurechoice.analysis.group_screen import MAX_GROUPS
from featurechoice.data.cells import as_text
from featurechoice.errors import InputError
from featurechoice.inference.design.formulas import LOG_LENGTH, item_covariates

LENGTH = "length"
_LEAST_CLUSTERS = 8  # to cluster unasked; fewer values are more likely topics than a sample of prompts
_MOST_COVARIATES = 100


@dataclass(frozen=True)
class Layout:
    """The arrays have a row for each of `ids`.

    Attributes:
        group: Positions in `names`.
        covariates: Centred, so that a group's mean is that of its texts at the average covariates.
        cluster: Texts with the same number may depend on one another.
        shared: The column that the clusters come from, if any.
        paired: Whether groups are contrasted only inside clusters.
    """

    by: str
    ids: pd.Index
    names: list[str]
    group: np.ndarray
    covariates: np.ndarray
    cluster: np.ndarray
    shared: str | None = None
    paired: bool = False
    adjusted: tuple[str, ...] = ()
    left_out: int = 0

    @property
    def description(self) -> str:
        how = [f"{'paired' if self.paired else 'clustered'} by {self.shared}"] if self.shared else []
        how += [f"adjusted for {' and '.join(self.adjusted)}"] if self.adjusted else []
        return ", ".join([f"{len(self.ids):,} texts in {len(self.names)} groups by {self.by}", *how])

    @cached_property
    def design(self) -> np.ndarray:
        """An indicator of each group, then the covariates."""
        return np.c_[np.eye(len(self.names))[self.group], self.covariates]

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The first and the second group of every contrast."""
        return np.triu_indices(len(self.names), 1)

    @cached_property
    def targets(self) -> np.ndarray:
        """What is estimated, as rows of weights on `design`'s coefficients: the means, then the contrasts."""
        means = np.eye(len(self.names), self.design.shape[1])
        return np.r_[means, means[self.pairs[0]] - means[self.pairs[1]]]

    @cached_property
    def is_mean(self) -> np.ndarray:
        return np.arange(len(self.targets)) < len(self.names)


def item_columns(items: pd.DataFrame | None) -> pd.DataFrame:
    """The items' columns by id, with `length` for the log word count unless they have their own."""
    if items is None:
        raise InputError("This run has no table of items, so it knows no groups. Fit it with --items FILE.")
    table = item_covariates(items).assign(id=items["id"].to_numpy())
    return (
        table.assign(**{LENGTH: table[LOG_LENGTH]}) if LOG_LENGTH in table and LENGTH not in table else table
    )


def lay_out(
    table: pd.DataFrame,
    by: str,
    *,
    pair: str | None = None,
    cluster: str | None = None,
    adjust: Sequence[str] = (),
) -> Layout:
    """`table` is from `item_columns`. Texts that lack one of the named columns are left out."""
    if pair and cluster:
        raise InputError("Give --pair or --cluster, not both: pairing also clusters.")
    shared = pair or cluster
    named = [by, *filter(None, [shared]), *adjust]
    for name in named:
        if name not in table:
            raise InputError(f"The items have no column {name!r}. They have: {', '.join(table.columns)}.")
        if named.count(name) > 1:
            raise InputError(f"The column {name!r} is named twice. It can play only one part.")
    used = table[named].dropna()
    group, names = pd.factorize(used[by], sort=True)
    if not 2 <= len(names) <= MAX_GROUPS or len(names) == len(used):
        raise InputError(
            f"--by needs a column that sorts the texts into 2 to {MAX_GROUPS} groups, but {by!r} takes "
            f"{len(names):,} value{'s' * (len(names) != 1)} on {len(used):,} texts. "
            "To relate the features to a grade or another quantity, use --outcome."
        )
    units = pd.factorize(used[shared])[0] if shared else np.arange(len(used))
    if pair and not _varies_within(used[by], units):
        raise InputError(
            f"No value of {pair!r} is shared by two groups, so none can be paired. Use --cluster."
        )
    layout = Layout(
        by=by,
        ids=used.index,
        names=list(as_text(pd.Series(names))),
        group=group,
        covariates=_covariates(
            used[[name for name in adjust if not pair or _varies_within(used[name], units)]]
        ),
        cluster=units,
        shared=shared,
        paired=bool(pair),
        adjusted=tuple(adjust),
        left_out=len(table) - len(used),
    )
    if adjust and np.linalg.matrix_rank(layout.design) < len(names) + np.linalg.matrix_rank(
        layout.covariates
    ):
        raise InputError(
            f"{' with '.join(map(repr, adjust))} determines the group in {by!r}, so no difference would "
            "be left after adjusting. Leave it out of --adjust, or give it to --cluster."
        )
    return layout


def shared_column(table: pd.DataFrame, by: str, verdicts: pd.DataFrame) -> dict[str, str]:
    """The `pair` or `cluster` that the data call for, such as the prompt.

    That is a column whose value the two texts of every comparison share, or else one of which each value
    has one text from every group.
    """
    first, second = (table.reindex(verdicts[end]).reset_index(drop=True) for end in ("first", "second"))
    sizes = table.drop(columns=[by, "id", LENGTH, LOG_LENGTH], errors="ignore").dropna(axis=1).nunique()
    candidates = sizes[sizes >= _LEAST_CLUSTERS].sort_values(ascending=False, kind="stable").index
    for name in candidates:
        if first[name].equals(second[name]):
            if _varies_within(table[by], table[name].to_numpy()):
                return {"pair": name}
            if table.groupby(by)[name].nunique().median() > 1:
                return {"cluster": name}
    for name in candidates:
        nearly_full = len(table) >= 0.9 * sizes[name] * table[by].nunique()
        if nearly_full and not table.duplicated([name, by]).any():
            return {"pair": name}
    return {}


def _varies_within(values: pd.Series, units: np.ndarray) -> bool:
    return bool(values.groupby(units).nunique().max() > 1)


def _covariates(columns: pd.DataFrame) -> np.ndarray:
    for name, count in columns.select_dtypes(exclude="number").nunique().items():
        if count > _MOST_COVARIATES:
            raise InputError(f"{name!r} has {count:,} categories, too many to adjust for. Use --pair {name}.")
    if columns.columns.empty:
        return np.empty((len(columns), 0))
    values = pd.get_dummies(columns, drop_first=True).to_numpy(float)
    values = values[:, np.ptp(values, axis=0) > 0]
    return (values - values.mean(axis=0)) / values.std(axis=0)
