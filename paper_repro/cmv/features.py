"""How many features the ChangeMyView replies have, and how many of them predict the winner."""

import pandas as pd
from matplotlib.figure import Figure

import featurechoice as fc
from paper_repro.cmv import dimension, predict
from paper_repro.cmv.corpus import split
from paper_repro.page import Page, interval

COUNTS = (1, 2, 3, 4, 6, 8, 12, 16)
PREDICTIVE = "Most predictive first"


def add_counts(
    page: Page, ratings: pd.DataFrame, found: fc.Run, pairs: pd.DataFrame, length: pd.Series
) -> None:
    """`length` holds the margins of word count on the held-out pairs."""
    training, heldout = split(pairs)
    values = predict.standardise(ratings, training)
    features = found.features.set_index("feature").loc[ratings.columns]
    orders = {
        PREDICTIVE: predict.most_predictive_first(values, training),
        "Most cited first": list(features.citations.sort_values(ascending=False, kind="stable").index),
        "Most reliable first": list(features.reliability.sort_values(ascending=False, kind="stable").index),
    }
    counts = [*(count for count in COUNTS if count < values.shape[1]), values.shape[1]]

    def hits(names: list[str]) -> pd.Series:
        chosen = values.loc[:, values.columns.isin(names)]
        return 100 * predict.hits(predict.gaps(chosen, heldout) @ predict.feature_weights(chosen, training))

    right = {name: pd.DataFrame({n: hits(order[:n]) for n in counts}) for name, order in orders.items()}
    curves = {name: table.apply(predict.mean_interval, posts=heldout.post).T for name, table in right.items()}
    best = right[PREDICTIVE]
    page.section(
        "Accuracy against the number of features",
        "Held-out accuracy in %, with the weights learned afresh for each set of features. The first order "
        "adds whichever feature fits the training pairs best. The other two come from the comparisons of "
        "discovery, and use no labels.",
    )
    shown = {name: [interval(*row) for row in curve.to_numpy()] for name, curve in curves.items()}
    cells = {PREDICTIVE: shown[PREDICTIVE], "Last to join": [orders[PREDICTIVE][n - 1] for n in counts]}
    cells["Less all features"] = [
        *(
            interval(*predict.mean_interval(best[n] - best[counts[-1]], heldout.post), "+.1f")
            for n in counts[:-1]
        ),
        None,
    ]
    page.table(pd.DataFrame(cells | shown, pd.Index(counts, name="Features")))
    figure = _plot(curves, 100 * predict.hits(length).mean())
    page.figure(figure, "counts", "Held-out accuracy against the number of features")


def add_dimension(
    page: Page, ratings: pd.DataFrame, others: dict[str, pd.DataFrame], pairs: pd.DataFrame
) -> None:
    """`others` holds scores from comparisons, for some of the rated replies."""
    posts = pairs.melt("post", ["winner", "loser"]).groupby("value").post.first()
    rows = {}
    for name, scores in others.items():
        scores = scores[ratings.columns].dropna()
        rows[name] = {
            "Replies": len(scores),
            "Ratings as they stand": dimension.as_measured(ratings.loc[scores.index]),
            "Scores as they stand": dimension.as_measured(scores),
            "Noise allowed for": interval(*dimension.without_noise(ratings, scores, posts[scores.index])),
        }
    page.section(
        "Effective dimension",
        f"The participation ratio of the {ratings.shape[1]} features' correlation matrix is "
        f"{ratings.shape[1]} if they are unrelated, and 1 if they are copies of one. Over the ratings of all "
        f"{len(ratings):,} replies it is {dimension.as_measured(ratings.dropna()):.1f}. Noise raises that "
        "figure, while a rater's halo and a small sample lower it. So the last column correlates each "
        "feature's ratings only with the scores that separate calls gave by comparing, and divides by how "
        "well the two agree on the same feature. A jackknife over posts removes the small sample's bias and "
        "gives the 95% interval. That interval covers only the choice of replies. Where a way of scoring "
        "lets one feature bleed into another, or the one model repeats a misreading in both jobs, it counts "
        "as signal, so the rows can differ by more than their intervals.",
    )
    page.table(pd.DataFrame.from_dict(rows, orient="index").rename_axis("Scores from"), 1)


def _plot(curves: dict[str, pd.DataFrame], length: float) -> Figure:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(curve[0], "o-", markersize=4, label=name)
    band = curves[PREDICTIVE]
    axes.fill_between(band.index, band[1], band[2], color="C0", alpha=0.12, label="95% interval of the first")
    axes.axhline(length, color="grey", linestyle="--", label="Word count")
    axes.set(xlabel="Features", ylabel="Held-out accuracy, %", xticks=band.index)
    axes.legend(frameon=False, loc="lower right")
    return figure
