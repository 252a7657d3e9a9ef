"""The default fit and NUTS on the 2,000 recorded comparisons of the cover letters."""

import tempfile
import time
import warnings

import numpy as np
import pandas as pd

import featurechoice as fc
from benchmarks.common import print_table, quiet_fit
from paper_repro.metrics import recovery, target_dials

SETTINGS = {
    "Ridge 0.001": {"ridge": 0.001},
    "Ridge 0.1": {"ridge": 0.1},
    "Ridge 1": {"ridge": 1},
    "Default": {},
    "Default with competition": {"competition": True},
}


def recorded() -> fc.Run:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", fc.IntervalWarning)
        return fc.demo(out=folder, method="pairwise", calibrate=False)


def held_out_loss(verdicts: pd.DataFrame, **options: object) -> float:
    """Per cell of the last 400 comparisons, over every feature, after fitting the first 1,600."""
    run = quiet_fit(verdicts[:1600], keep_all=True, **options)[0]
    seen, predicted = verdicts[1600:][run.scores.columns].to_numpy().ravel(), run.predict(verdicts[1600:])
    winner = np.where(seen > 0, predicted["p_first"], 1 - predicted["p_first"])
    return -np.log(np.where(seen == 0, 1 - predicted["p_cited"], predicted["p_cited"] * winner)).mean()


if __name__ == "__main__":
    run = recorded()
    print(run, recovery(run.scores, target_dials()), "", sep="\n")
    print_table(
        {"Fit": name, "Held-out log loss": f"{held_out_loss(run.verdicts, **options):.3f}"}
        for name, options in SETTINGS.items()
    )
    began = time.perf_counter()
    posterior = quiet_fit(run.verdicts, backend="nuts")[0]
    checks = posterior.diagnostics
    print(
        f"NUTS: {time.perf_counter() - began:.0f} s, R-hat below 1.01 for {checks['r_hat_share']:.2%} (worst "
        f"{checks['r_hat']:.3f}), least ESS {checks['ess']:.0f}, {checks['divergences']} divergences, "
        f"largest prior sensitivity {max(checks['prior_sensitivity'].values()):.2f}."
    )
    print(fc.compare(run, posterior))
