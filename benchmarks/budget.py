"""Does a run land near its plan?  python -m benchmarks.budget [ESSAYS] [FEATURES]

Runs `discover` with its defaults through litellm, against a loopback server that keeps its own bill. The
judge is a script with planted features, not a language model.
"""

import os
import sys
import tempfile

import pandas as pd

import featurechoice as fc
from benchmarks.padded_judge import answer, corpus
from tests.loopback import MODEL, Loopback

PRICE = (0.75, 4.5)  # USD per million tokens in and out
ESSAY_CHARACTERS = 2300


def main(essays: int = 2000, features: int = 16) -> None:
    os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_OFFLINE_MODE": "true"}
    items, truth = corpus(essays, features, ESSAY_CHARACTERS)
    with tempfile.TemporaryDirectory() as out, Loopback(answer) as server:
        options = {"model": MODEL, "api_base": server.url, "api_key": "none", "progress": False}
        plan = fc.discover(items, out=out, price=PRICE, dry_run=True, **options)
        run = fc.discover(items, out=out, price=PRICE, calibrate=False, **options)
    used = pd.DataFrame(run.summary["usage"]).T[["calls", "cost"]].astype(float)
    table = plan[["calls", "cost"]].add_prefix("planned ").join(used)
    table.loc["total"] = table.sum()
    print(table.round(2).to_string())
    print(f"Billed by the server: ${server.billed(PRICE):.2f}. Essays scored: {len(run.scores)} of {essays}.")
    agreement = run.levels.corrwith(truth).dropna()
    print(f"Planted features kept: {len(agreement)} of {features}, at a mean r of {agreement.mean():.3f}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
