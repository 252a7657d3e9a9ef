"""How often 95% score intervals hold the truth, and whether a fit that falls short has warned."""

import sys
from itertools import product

import numpy as np

import featurechoice as fc
from benchmarks.common import DEGREES, coverage, percent, print_table, quiet_fit

FEATURES, FITS = 40, 10
OPTIMISED = {"Default": {}, "Paper preset": {"preset": "paper"}, "Ridge 1": {"ridge": 1}}


def measure(seed: int, spread: float, degree: int) -> dict[str, object]:
    gamma = np.full(FEATURES, -5) if spread == 5 else np.linspace(-3, -1, FEATURES)
    verdicts, truth = fc.simulate(200, FEATURES, degree, spread=spread, gamma=gamma, seed=seed)
    row: dict[str, object] = {"Spread": spread, "Per item": degree}
    if "--nuts" in sys.argv:
        posterior = quiet_fit(verdicts, backend="nuts", keep_all=True, draws=500, warmup=200)[0]
        row["NUTS"] = percent(coverage(posterior, truth))
    for name, options in OPTIMISED.items():
        tables = [verdicts[["first", "second", *truth.columns[i::FITS]]] for i in range(FITS)]
        fits = [quiet_fit(table, keep_all=True, **options) for table in tables]
        shares = [coverage(run, truth) for run, _ in fits]
        silent = sum(
            share.mean() < 0.9 and not warned for share, (_, warned) in zip(shares, fits, strict=True)
        )
        row[name] = f"{percent(np.concatenate(shares))} ({sum(warned for _, warned in fits)}, {silent})"
    return row


if __name__ == "__main__":
    print(f"Coverage in %. In brackets, of {FITS} fits: those that warned, and those silently under 90%.\n")
    print_table(measure(seed, *cell) for seed, cell in enumerate(product((0.5, 1, 2, 5), DEGREES), 100))
