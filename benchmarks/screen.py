"""How many pure-noise features the default screen keeps, and how many real ones."""

from itertools import product

import numpy as np

import featurechoice as fc
from benchmarks.common import DEGREES, percent, print_table, quiet_fit

SPREADS, EACH, FITS = (0, 0.5, 1, 2, 5), 8, 5


def measure(degree: int, position: float) -> dict[str, object]:
    spread = np.repeat(SPREADS, EACH)
    gamma = np.where(spread == 5, -5, np.tile(np.linspace(-3, -1, EACH), len(SPREADS)))
    tables = []
    for seed in range(FITS):
        data = fc.simulate(200, len(spread), degree, spread=spread, gamma=gamma, position=position, seed=seed)
        tables.append(quiet_fit(data.verdicts)[0].features)
    kept, p_values = (np.array([table[column] for table in tables]) for column in ("kept", "p_value"))
    return {
        "Per item": degree,
        "Position bias": position,
        "Noise with p < 0.05": percent((p_values[:, spread == 0] < 0.05).ravel()),
        **{f"Spread {s}" if s else "Noise": percent(kept[:, spread == s].ravel()) for s in SPREADS},
    }


if __name__ == "__main__":
    print(f"Features kept, in %, of {EACH * FITS} per cell.\n")
    print_table(measure(*cell) for cell in product(DEGREES[:2], (0, 1)))
