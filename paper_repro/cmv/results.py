"""The ChangeMyView page."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from paper_repro.asking import about_tokens
from paper_repro.cmv import features, predict
from paper_repro.cmv.collect import ANCHORS, COMPARED, MIN_RELIABILITY
from paper_repro.cmv.corpus import split
from paper_repro.cmv.outright import POST_CHARACTERS
from paper_repro.page import Page, interval
from paper_repro.recording import Recording
from paper_repro.runs import replay

RATED, ANCHORED, LENGTH = "Reliable features, rated", "Reliable features, anchored", "Word count"
REPORTED = {
    RATED: 62.1,
    ANCHORED: 61.5,
    LENGTH: 59.3,
    "Embeddings": 61.6,
    "Asking the LLM outright": 56.9,
}


def build(page: Page, recording: Recording) -> None:
    pairs = recording.read("pairs.csv", "pair")
    training, heldout = split(pairs)
    words, ratings = recording.read("words.csv", "id").words, recording.read("ratings.csv", "id")
    inputs = {RATED: ratings, "The same, with word count": ratings.assign(log_words=np.log(words))}
    inputs = {name: predict.standardise(values, training) for name, values in inputs.items()}
    weights = {name: predict.feature_weights(values, training) for name, values in inputs.items()}
    margins = pd.DataFrame({name: predict.gaps(inputs[name], heldout) @ weights[name] for name in inputs})
    margins = margins.join(_baselines(recording, words, heldout))

    page.section(
        "Which reply changed the poster's mind?",
        f"Accuracy on {len(heldout)} held-out pairs, with 95% intervals from resampling their "
        f"{heldout.post.nunique()} posts. Weights and penalties come from {len(training)} training pairs. A "
        "tie counts as half right. The corpus is public, so the model may have seen it, labels included.",
    )
    page.table(_accuracies(margins, heldout, LENGTH), 1)
    found = replay(recording / "discover", keep_all=True)
    page.bullets(
        "How the settings differ:",
        f"Features come from {len(found.verdicts)} comparisons of {COMPARED} training replies (the paper: "
        f"6,000 of 300). Of the {len(found.features)} found (the paper: 29), the {ratings.shape[1]} with a "
        f"reliability of at least {MIN_RELIABILITY} at the time of recording were rated (the paper: 16, by "
        "kappa and rho).",
        "Posts and root replies are cut at their first edit. The rater sees one reply and the post's "
        "title, in shuffled order, and the two replies of a pair go to separate sets of requests.",
        "Embeddings are local MiniLM vectors (the paper: a large hosted model). Bag of words is TF-IDF.",
        f"Asked outright, the model sees the title, up to {POST_CHARACTERS:,} characters of the post, and "
        "both replies in random order.",
        "Not repeated: the paper's rows for all 29 features (62.6 rated, 61.4 anchored), embeddings on "
        "3,411 pairs (64.9), Tan et al.'s features (63.8), and features named without seeing data (61.3).",
    )
    compared = {"Discovery's comparisons": found.scores}
    if recording.has("anchored.csv"):
        compared["Anchors"] = recording.read("anchored.csv", "id")
        _add_anchored(page, compared["Anchors"], ratings, weights[RATED], margins, heldout)
    features.add_counts(page, ratings, found, pairs, margins[LENGTH])
    features.add_dimension(page, ratings, compared, pairs)
    _add_win_rates(page, predict.win_rates(ratings, words, heldout), weights[RATED])
    usage = recording.read("usage.csv", "stage")
    unrecorded = "" if "discover" in usage.index else " Those of discovery were not recorded."
    page.section("Calls and tokens", about_tokens(usage) + unrecorded)
    page.table(usage.drop(columns="estimated"))


def _add_win_rates(page: Page, rates: pd.DataFrame, weights: pd.Series) -> None:
    rates = rates.sort_values("controlled", ascending=False)
    page.section(
        "Each feature's win rate",
        "How often the reply rated higher on a feature wins, in the held-out pairs that differ on it. The "
        "controlled rate is a logistic regression's prediction for replies of equal length. Intervals are "
        "95%, by post, and not corrected for the number of features. The weight is the L1 model's, per "
        "unit-sized gap.",
    )
    cells = {
        heading: [interval(*row) for row in 100 * rates[[kind, f"{kind}_lower", f"{kind}_upper"]].to_numpy()]
        for kind, heading in {"raw": "Raw %", "controlled": "At equal length %"}.items()
    }
    table = pd.DataFrame({"Pairs": rates.pairs, **cells}).assign(Weight=weights)
    page.table(table.rename_axis("Feature"), 2)
    page.figure(_plot(rates), "win_rates", "Win rates, raw and at equal length")


def _baselines(recording: Recording, words: pd.Series, heldout: pd.DataFrame) -> pd.DataFrame:
    text, outright = recording.read("text_margins.csv", "pair"), recording.read("outright.csv", "pair")
    right = np.where(outright.picked == outright.winner_shown, 1.0, -1.0) * outright.picked.notna()
    return pd.DataFrame(
        {
            LENGTH: predict.gaps(words.to_frame(), heldout).words,
            "Bag of words": text.words,
            "Embeddings": text.embeddings,
            "Asking the LLM outright": right,
        }
    )


def _accuracies(margins: pd.DataFrame, pairs: pd.DataFrame, reference: str) -> pd.DataFrame:
    hits = 100 * predict.hits(margins)
    rows = {
        name: {
            "Accuracy %": interval(*predict.mean_interval(hit, pairs.post)),
            "The paper": REPORTED.get(name),
            f"Less {reference.lower()}": None
            if name == reference
            else interval(*predict.mean_interval(hit - hits[reference], pairs.post), "+.1f"),
        }
        for name, hit in hits.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Method")


def _add_anchored(
    page: Page,
    anchored: pd.DataFrame,
    ratings: pd.DataFrame,
    weights: pd.Series,
    margins: pd.DataFrame,
    heldout: pd.DataFrame,
) -> None:
    pairs = heldout[heldout.winner.isin(anchored.index) & heldout.loser.isin(anchored.index)]
    gaps = predict.gaps(predict.standardise(anchored, pairs), pairs).reindex(
        columns=weights.index, fill_value=0
    )
    margins = margins.loc[pairs.index, [RATED, LENGTH]].assign(**{ANCHORED: gaps @ weights})
    page.section(
        "Scoring by anchors",
        f"{len(pairs)} held-out pairs, each reply compared with {ANCHORS} training replies (the paper: 800 "
        "pairs, 16 anchors). The anchored gaps take the weights that were learned on the ratings. Over "
        "these replies, the median feature's two scores correlate "
        f"{anchored.corrwith(ratings).median():.2f}.",
    )
    page.table(_accuracies(margins, pairs, RATED), 1)


def _plot(rates: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7.5, 1.2 + 0.3 * len(rates)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(rates))
    for kind, label, offset in (("raw", "Raw", -0.16), ("controlled", "At equal length", 0.16)):
        (dots,) = axes.plot(100 * rates[kind], places + offset, "o", markersize=4, label=label)
        ends = 100 * rates[f"{kind}_lower"], 100 * rates[f"{kind}_upper"]
        axes.hlines(places + offset, *ends, color=dots.get_color(), linewidth=1)
    axes.axvline(50, color="grey", linestyle=":")
    axes.set_yticks(places, rates.index, fontsize=9, parse_math=False)
    axes.set(xlabel="The reply with more of it wins, %", ylim=(len(rates) - 0.4, -0.6))
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure
