"""Whether planted covariate effects fall inside their 95% intervals, and a mere correlation is told apart."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import featurechoice as fc
from benchmarks.common import percent, print_table, quiet_fit

STUDIES, FEATURES, CORRELATION = 50, 4, 0.5
MODEL = {"citation": "x_load", "winner": "judge + x_length_gap", "prior": "size", "keep_all": True}


def replicate(seed: int, verbosity: float) -> pd.DataFrame:
    """One study's coefficients beside their true values. Scores correlate with length in every study."""
    rng = np.random.default_rng(seed)
    pairs, noise = fc.simulate(200, FEATURES, 20, seed=seed + 10_000)
    length, size = (pd.Series(rng.standard_normal(200), noise.index) for _ in range(2))
    scores = (np.sqrt(1 - CORRELATION**2 - 0.3**2) * noise).add(CORRELATION * length + 0.3 * size, axis=0)
    pairs = pairs[["first", "second"]].assign(
        judge=rng.choice(["a", "b"], len(pairs)),
        x_load=rng.standard_normal(len(pairs)),
        x_length_gap=pairs["first"].map(length) - pairs["second"].map(length),
    )
    winner = 0.3 - 0.6 * (pairs["judge"] == "b") + verbosity * pairs["x_length_gap"]
    gamma = np.linspace(-3, -1, FEATURES) + 0.4 * pairs[["x_load"]].to_numpy()
    verdicts = fc.simulate_verdicts(
        scores, pairs, gamma=gamma, position=winner.to_numpy()[:, None], seed=seed + 20_000
    )
    items = pd.DataFrame({"id": noise.index, "size": size.to_numpy()})
    truth = {
        ("citation", "x_load"): 0.4,
        ("winner", "position"): 0.3,
        ("winner", "judge[T.b]"): -0.6,
        ("winner", "x_length_gap"): verbosity,
        ("prior", "size"): 0.3,
    }
    table = quiet_fit(verdicts, items=items, **MODEL)[0].coefficients
    return table.assign(
        truth=[truth.get(key) for key in zip(table["channel"], table["term"], strict=True)]
    ).dropna()


def rows(verbosity: float) -> Iterator[dict[str, object]]:
    table = pd.concat(replicate(seed + int(1000 * verbosity), verbosity) for seed in range(STUDIES))
    for (channel, term), group in table.groupby(["channel", "term"]):
        if verbosity or term == "x_length_gap":
            yield {
                "Term": f"{channel}: `{term}`",
                "Planted": group["truth"].iloc[0],
                "Mean estimate": f"{group['estimate'].mean():.3f}",
                "Covered, %": percent(group["truth"].between(group["lower"], group["upper"])),
            }


if __name__ == "__main__":
    print_table(row for verbosity in (0.5, 0.0) for row in rows(verbosity))
