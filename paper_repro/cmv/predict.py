"""Predict a pair's winner from the difference between its replies, and measure how often that works.

A margin is positive where a method prefers the reply that really won.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold

RESAMPLES = 2000
PENALTIES = np.logspace(-2, 2, 13)


def gaps(values: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Winner less loser, by pair. Where either reply has no value, the gap is zero."""
    gap = values.reindex(pairs.winner).to_numpy(float) - values.reindex(pairs.loser).to_numpy(float)
    return pd.DataFrame(gap, index=pairs.index, columns=values.columns).fillna(0.0)


def learn_weights(gap: np.ndarray | sparse.spmatrix, posts: pd.Series, *, lasso: bool) -> np.ndarray:
    """Logistic regression on each pair in both orders, its penalty cross-validated by post."""
    both = sparse.vstack([sparse.csr_matrix(gap), -sparse.csr_matrix(gap)]).tocsr()
    model = LogisticRegression(l1_ratio=float(lasso), solver="liblinear", fit_intercept=False, random_state=0)
    search = GridSearchCV(model, {"C": PENALTIES}, scoring="neg_log_loss", cv=GroupKFold(5))
    search.fit(both, np.repeat([1, 0], len(posts)), groups=np.tile(posts, 2))
    return search.best_estimator_.coef_[0]


def feature_weights(values: pd.DataFrame, training: pd.DataFrame, *, lasso: bool = True) -> pd.Series:
    """Weights for `gaps(values, ...)`, learned on the training pairs alone."""
    gap = gaps(values, training)
    return pd.Series(learn_weights(gap.to_numpy(), training.post, lasso=lasso), index=gap.columns)


def most_predictive_first(values: pd.DataFrame, training: pd.DataFrame) -> list[str]:
    """Forward selection, by the log loss of a logistic regression on the training pairs."""
    gap, chosen = gaps(values, training), []

    def loss(candidate: str) -> float:
        x = gap[[*chosen, candidate]].to_numpy()
        model = LogisticRegression(solver="liblinear", fit_intercept=False)
        return np.logaddexp(
            0, -model.fit(np.vstack([x, -x]), np.repeat([1, 0], len(x))).decision_function(x)
        ).sum()

    while left := [name for name in gap if name not in chosen]:
        chosen.append(min(left, key=loss))
    return chosen


def standardise(values: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Scale each column so that its gaps within `pairs` have unit size. Who won plays no part."""
    size = np.sqrt((gaps(values, pairs) ** 2).mean())
    return values / size.where(size > 0, 1.0)


def word_margins(texts: pd.Series, training: pd.DataFrame, heldout: pd.DataFrame) -> np.ndarray:
    """Bag of words: TF-IDF, with the vocabulary of the training replies."""
    words = TfidfVectorizer(min_df=5, sublinear_tf=True).fit(texts[[*training.winner, *training.loser]])
    seen, unseen = (
        words.transform(texts[p.winner]) - words.transform(texts[p.loser]) for p in (training, heldout)
    )
    return unseen @ learn_weights(seen, training.post, lasso=False)


def hits(margins: pd.DataFrame) -> pd.DataFrame:
    """1 for a right call, 0 for a wrong one, and a half where the method cannot tell."""
    return (np.sign(margins) + 1) / 2


def post_weights(posts: pd.Series) -> np.ndarray:
    """Resamples by pairs: how often each pair occurs when whole posts are drawn with replacement."""
    codes, names = pd.factorize(posts)
    return np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)[
        :, codes
    ]


def mean_interval(values: pd.Series, posts: pd.Series) -> tuple[float, float, float]:
    """The mean over pairs with its 95% interval, resampling by post. Missing values are left out."""
    values = values.dropna()
    weights = post_weights(posts[values.index])
    lower, upper = np.percentile(weights @ values.to_numpy(float) / weights.sum(axis=1), [2.5, 97.5])
    return float(values.mean()), float(lower), float(upper)


def win_rates(values: pd.DataFrame, words: pd.Series, pairs: pd.DataFrame) -> pd.DataFrame:
    """How often the reply with more of a feature wins, among the pairs that differ on it.

    The controlled rate is what a logistic regression on that sign and the gap in log length gives for two
    replies of equal length.
    """
    length = gaps(np.log(words).to_frame(), pairs).iloc[:, 0]
    rows = {}
    for feature, sign in np.sign(gaps(values, pairs)).items():
        sign = sign[sign != 0]
        if sign.nunique() == 2:
            design = np.column_stack([sign, length[sign.index]])
            raw = mean_interval(sign > 0, pairs.post)
            rows[feature] = [len(sign), *raw, *_controlled(design, post_weights(pairs.post[sign.index]))]
    columns = [f"{kind}{end}" for kind in ("raw", "controlled") for end in ("", "_lower", "_upper")]
    return pd.DataFrame.from_dict(rows, orient="index", columns=["pairs", *columns])


def _controlled(design: np.ndarray, resamples: np.ndarray) -> list[float]:
    """Newton's method on the data and every resample at once. A faint ridge keeps rare features finite."""
    weights = np.vstack([np.ones(len(design)), resamples])
    slopes = np.zeros((len(weights), 2))
    outer = (design[:, :, None] * design[:, None, :]).reshape(-1, 4)
    for _ in range(8):
        lose = 1 / (1 + np.exp(slopes @ design.T))
        curvature = ((weights * lose * (1 - lose)) @ outer).reshape(-1, 2, 2) + 0.1 * np.eye(2)
        slopes += np.linalg.solve(curvature, ((weights * lose) @ design - 0.1 * slopes)[..., None])[..., 0]
    rates = 1 / (1 + np.exp(-slopes[:, 0]))
    return [rates[0], *np.percentile(rates[1:], [2.5, 97.5])]
