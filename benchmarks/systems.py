"""Profiles of the eight Vicuna systems, from GPT-4's judgments.

The features come from the recorded tenth of the questions that a model has read. Give the folder of the
public judgments as an argument to add the overall choice on all 80.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import featurechoice as fc
from benchmarks.common import print_table
from featurechoice.analysis.groups.compared import compared_means
from featurechoice.analysis.groups.layout import lay_out
from featurechoice.data.codebook import read_codebook
from featurechoice.data.rationales import read_rationales
from featurechoice.data.verdicts import build_verdicts
from paper_repro.recording import SHIPPED, Recording
from paper_repro.runs import CODEBOOK, RATIONALES

SHOWN = 4


def items_of(table: pd.DataFrame) -> pd.DataFrame:
    ids = pd.Series(np.unique(table[["first", "second"]]))
    return ids.str.extract("(?P<id>(?P<question>.*):(?P<system>.*))")


def profiles() -> None:
    recording = Recording(SHIPPED / "audit")
    verdicts = build_verdicts(
        read_rationales(recording.read_records(RATIONALES)), read_codebook(recording.read(CODEBOOK))
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fc.FeatureChoiceWarning)
        result = fc.groups(fc.fit(verdicts, items=items_of(verdicts)), "system")
    print(f"{result!r}\n")
    means = result.means[result.means["feature"].isin(result.findings["feature"][: SHOWN + 1])]
    order = means[means["feature"] == "overall"].sort_values("mean", ascending=False)["group"]
    cells = means.assign(cell=[_cell(*row) for row in means[["mean", "lower", "upper"]].to_numpy()])
    print_table(
        cells.pivot(index="group", columns="feature", values="cell")
        .loc[order]
        .reset_index()
        .to_dict("records")
    )


def overall(folder: Path) -> None:
    log = pd.read_json(folder / "rationales.jsonl", lines=True)
    layout = lay_out(items_of(log).set_index("id"), "system", pair="question")
    ends = np.array([layout.ids.get_indexer(log[end]) for end in ("first", "second")])
    found = compared_means(
        layout, ends, log["winner"].map({"first": 1, "second": -1, "tie": 0}).to_numpy(float)
    )
    order = np.argsort(-found.value[layout.is_mean])
    print_table({"System": layout.names[g], "Overall": _cell(*np.array(found[:3])[:, g])} for g in order)


def _cell(mean: float, lower: float, upper: float) -> str:
    return f"{mean:.1f} [{lower:.1f}, {upper:.1f}]"


if __name__ == "__main__":
    profiles()
    for argument in sys.argv[1:]:
        overall(Path(argument))
