"""Does a budget end with every essay scored?  python -m benchmarks.budget [ESSAYS] [USD]

Runs `discover` through litellm against a loopback server. Its judge is a script with 12 planted features,
not a language model; the texts and guides are padded to the length of real essays and guides.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import featurechoice as fc
from tests import scripted
from tests.loopback import MODEL, Loopback

PRICE = (0.75, 4.5)  # USD per million tokens in and out
ESSAY_CHARACTERS = 2300
GUIDE_CHARACTERS = 300


def answer(messages: list[dict[str, str]]) -> str:
    reply = scripted.answer(messages)
    if scripted.stage_of(messages) != "guide":
        return reply
    return json.dumps({key: guide.ljust(GUIDE_CHARACTERS, ".") for key, guide in json.loads(reply).items()})


def main(essays: int, budget: float) -> None:
    os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_OFFLINE_MODE": "true"}
    for name in (f"trait {letter}" for letter in "abcdefgh"):
        scripted.PHRASES[name], scripted.MEANING[name] = {name: 1}, (name, 1)
    items, truth = scripted.planted(essays)
    items["text"] = (items["text"] + " ").str.ljust(ESSAY_CHARACTERS, "x")
    with tempfile.TemporaryDirectory() as out, Loopback(answer) as server:
        options = {"model": MODEL, "api_base": server.url, "api_key": "none", "progress": False}
        options |= {"out": out, "budget": budget, "price": PRICE}
        plan, start = fc.discover(items, dry_run=True, **options), time.monotonic()
        run = fc.discover(items, **options)
        seconds = time.monotonic() - start
        written = pd.read_csv(Path(out) / "scores.csv").dropna().groupby("item").size()
    used = pd.DataFrame(run.summary["usage"]).T[["calls", "cost"]]
    print(plan[["calls", "cost"]].add_prefix("planned ").join(used).round(2).to_string())
    print("{sample} of {items} essays compared, at degree {degree}".format(**plan.attrs))
    print(f"scored on every kept feature: {(written == run.scores.shape[1]).sum()} of {essays}")
    print(f"billed by the server: ${server.billed(PRICE):.2f} of ${budget:g}, in {seconds:.0f} s")
    agreement = run.all_scores.corrwith(truth).dropna()
    print(f"planted features kept: {len(agreement)} of {truth.shape[1]}, mean r {agreement.mean():.3f}")


if __name__ == "__main__":
    main(int((sys.argv[1:] or [2000])[0]), float((sys.argv[2:] or [20])[0]))
