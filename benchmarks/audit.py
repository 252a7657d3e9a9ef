"""Weights, biases and overall scores against known answers.  python -m benchmarks.audit [PART [CASE...]]

The parts are planted, chooser, essays, logs and scale. All but `essays` and `logs` use a simulated judge.
To add a log to `logs`, call `record(RUN, NAME)` on a finished audit.
"""

import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import featurechoice as fc
from benchmarks.common import print_table
from benchmarks.planted_judge import LENGTH, POSITION, Planted
from featurechoice.analysis.overall.evidence import Known, gather
from featurechoice.analysis.overall.preference import Preference
from featurechoice.data.codebook import read_codebook
from featurechoice.data.length import word_counts
from featurechoice.data.rationales import read_rationales
from featurechoice.data.verdicts import build_verdicts, feature_columns
from featurechoice.runs import files
from paper_repro import audits
from paper_repro.metrics import target_dials
from paper_repro.page import interval
from paper_repro.recording import SHIPPED, Recording
from paper_repro.runs import CODEBOOK, RATIONALES, keep_run, replay

Rows = Iterator[dict[str, Any]]

LOGS = Recording(Path(__file__).parent / "recordings" / "logs")
SEEDS = range(100, 120)
HARDER = {"correlation": 0.4, "remainder": 1.0}
CASES = {
    "20, strengths": Planted("strengths"),
    "20, flattering, harder": Planted("flattering", **HARDER),
    "1, strengths": Planted("strengths", 1),
    "1, flattering": Planted("flattering", 1),
    "1, honest": Planted("honest", 1),
    "1, blind": Planted("honest", 1),
}
CHOOSERS = 3


def planted(*cases: str) -> Rows:
    """Each case is named by the comparisons per text, and by how the judge's reasons come about."""
    for name in cases or CASES:
        judge, found, covered = CASES[name], [], []
        for seed in SEEDS:
            verdicts, items, quality = judge.log(seed)
            verdicts["x_blind"] = int("blind" in name)
            preference = Preference.estimate(
                gather(verdicts, feature_columns(verdicts), items.set_index("id"))
            )
            found.append(pd.concat([preference.weights, preference.biases])[["estimate", "lower", "upper"]])
            overall = preference.overall().set_index("item")
            covered.append((quality - quality.mean()).between(overall["lower"], overall["upper"]).mean())
        (estimate, lower, upper), true = np.array(found).T, np.r_[judge.weights, POSITION, LENGTH][:, None]
        inside, real = (lower <= true) & (true <= upper), np.flatnonzero(judge.weights)
        yield {
            "Case": name,
            "Weights covered": f"{inside[real].mean():.0%}",
            "Position": f"{inside[-2].mean():.0%}",
            "Length": f"{inside[-1].mean():.0%}",
            "Irrelevant exclude 0": f"{1 - inside[true[:, 0] == 0].mean():.0%}",
            "Heaviest ± half width": f"{estimate[0].mean():.2f} ± {np.mean(upper[0] - lower[0]) / 2:.2f}",
            "It comes first": f"{np.mean(np.abs(estimate[:-2]).argmax(axis=0) == 0):.0%}",
            "Overall scores covered": f"{np.mean(covered):.0%}",
        }


def chooser() -> Rows:
    """The letters' real citations, with choices drawn from one dial at 2 log odds per standard deviation."""
    recording, letters = audits.sources(Recording(SHIPPED))["Letters"]
    records, codebook = read_rationales(recording.read_records(RATIONALES)), recording.read(CODEBOOK)
    verdicts, rng = build_verdicts(records, read_codebook(codebook)), np.random.default_rng(0)
    features, items = feature_columns(verdicts), np.log(letters.set_index("id").words).to_frame("log_length")
    dials = target_dials()
    for name in rng.choice(dials.columns, CHOOSERS, replace=False):
        dial = (dials[name] - dials[name].mean()) / dials[name].std()
        gap = verdicts["first"].map(dial) - verdicts["second"].map(dial)
        table = verdicts.assign(overall=np.where(rng.random(len(gap)) < expit(2 * gap), "first", "second"))
        weights = Preference.estimate(gather(table, features, items)).weights["estimate"].abs().nlargest(2)
        yield {
            "Dial": name,
            "The feature whose verdicts track it": verdicts[features].corrwith(gap).abs().idxmax(),
            "First": f"{weights.index[0]} ({weights.iloc[0]:.2f})",
            "Second": f"{weights.index[1]} ({weights.iloc[1]:.2f})",
        }


def essays() -> Rows:
    """Correlation with people's overall grade, which no fit is shown."""
    recording = Recording(SHIPPED / "essays")
    labels = recording.read("labels.csv")
    grade, items = labels.set_index("id").overall, labels[["id"]].assign(log_length=np.log(labels.words))
    run = replay(recording, items=items)
    scores = run.scores / run.scores.std()
    totals = {
        "Overall score": run.overall.set_index("item")["score"],
        "Its weighted features alone": scores @ run.features.set_index("feature").weight[scores.columns],
        "Equal weights": scores.sum(axis="columns"),
    }
    return ({"Total": name, "r": f"{total.corr(grade):.3f}"} for name, total in totals.items())


def logs() -> Rows:
    """The recorded audits of three published logs."""
    for name in sorted(path.name for path in LOGS.folder.iterdir() if path.is_dir()):
        found = audits.audit(LOGS / name, (LOGS / name).read("items.csv")).audit
        judge, top = found.judges.iloc[0], found.features.iloc[0]
        effects = {
            bias: interval(*judge[[bias, f"{bias}_lower", f"{bias}_upper"]], "+.1f")
            for bias in ("position_alone", "length_alone", "length")
        }
        yield {
            "Log": name,
            "Decisions": judge.decisions,
            "Longer wins": f"{judge.longer_share:.0%}",
            **effects,
            "Heaviest": f"{top.feature} {interval(top.weight, top.weight_lower, top.weight_upper, '+.1f')}",
            "Held-out accuracy": f"{judge.accuracy:.0%}",
            "Log loss (without features)": f"{judge.log_loss:.2f} ({judge.log_loss_alone:.2f})",
        }


def record(folder: str, name: str) -> None:
    """Keep a finished audit's answers, word counts and systems, and none of the log's own words."""
    run = fc.load(folder)
    every = read_rationales(Path(folder) / files.RATIONALES)  # a loaded run has only those that its fit read
    keep_run(LOGS / name, lambda: replace(run, rationales=every))
    items = run.items.assign(
        prompt=run.items["id"].str.split(":").str[0], words=word_counts(run.items["text"])
    )
    (LOGS / name).write("items.csv", items[["id", "system", "prompt", "words"]])


def scale() -> Rows:
    """The second stage alone, for 30 rated features, a holistic rating of every text and 150 choices."""
    for size in (200, 100_000):
        rng, ids = np.random.default_rng(0), pd.Index(map(str, range(size)))
        scores = pd.DataFrame(rng.standard_normal((size, 30)), ids).rename(columns=str)
        quality = scores @ rng.normal(0, 0.4, 30) + rng.standard_normal(size)
        first, second = ids[rng.integers(0, 100, 150)], ids[rng.integers(100, 200, 150)]
        won = rng.random(150) < expit(quality[first].to_numpy() - quality[second].to_numpy())
        table = pd.DataFrame({"first": first, "second": second, "overall": np.where(won, "first", "second")})
        began, known = time.process_time(), Known(scores, 0 * scores + 0.1, 0 * scores)
        holistic = quality + rng.standard_normal(size)
        found = Preference.estimate(
            gather(table, [], pd.DataFrame(index=ids), known=known, holistic=holistic)
        )
        figures = {"r": np.corrcoef(found.overall()["score"], quality)[0, 1].round(3)}
        figures["Explained"] = f"{found.held_out['explained']:.0%}"
        yield {"Texts": size, "Processor seconds": f"{time.process_time() - began:.0f}", **figures}


if __name__ == "__main__":
    warnings.simplefilter("ignore", fc.FeatureChoiceWarning)
    parts = {part.__name__: part for part in (planted, chooser, essays, logs, scale)}
    for chosen in sys.argv[1:2] or parts:
        print_table(parts[chosen](*sys.argv[2:]))
