"""Texts in, feature scores out, as a step of a scikit-learn pipeline."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from featurechoice.data.disk import PathLike
from featurechoice.data.items import clean_texts
from featurechoice.errors import InputError
from featurechoice.pipeline.discover import discover
from featurechoice.pipeline.options import OF_THE_CALLS
from featurechoice.pipeline.score import DEFAULT_ANCHORS, score
from featurechoice.runs import files
from featurechoice.runs.run import load


class RubricTransformer(TransformerMixin, BaseEstimator):
    """Discover features on the training texts, and score any texts on them. `y` is never looked at.

    Args:
        folder: A finished run, which is used as it is. Any other folder gets a run for each set of training
            texts, so that the folds of a cross-validation stay apart and none is paid for twice.
        model: The judge. A finished run has its own.
        method: How new texts are scored, "rate" or "anchors".
        anchors: Comparisons per new text, with that method.
        options: Further arguments of `discover`. Those about calls, such as `budget`, apply to scoring too.

    Attributes:
        run_: The run behind the scores.
    """

    def __init__(
        self,
        folder: PathLike,
        *,
        model: str | None = None,
        method: str = "rate",
        anchors: int = DEFAULT_ANCHORS,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.folder = folder
        self.model = model
        self.method = method
        self.anchors = anchors
        self.options = options

    def fit(self, X: Any, y: Any = None) -> Self:
        if (Path(self.folder) / files.SUMMARY).exists():
            self.run_ = load(self.folder)
            return self
        texts = sorted(set(_texts(X)))
        out = Path(self.folder) / hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:12]
        items = pd.DataFrame({"text": texts})
        self.run_ = discover(items, out=out, model=self.model or (), **self.options or {})
        return self

    def transform(self, X: Any) -> np.ndarray:
        """A row per text. A text of the run keeps its fitted scores, and one with no answer gets NaN."""
        check_is_fitted(self)
        texts, run = _texts(X), self.run_
        known = run.scores.iloc[:0]
        if run.items is not None and "text" in run.items:
            own = run.items.set_index("id")["text"].reindex(run.scores.index)
            known = run.scores.groupby(own).mean()
        if new := list(dict.fromkeys(text for text in texts if text not in known.index)):
            calls = {name: value for name, value in (self.options or {}).items() if name in OF_THE_CALLS}
            items = pd.DataFrame({"text": new})
            long = score(run, items, method=self.method, anchors=self.anchors, model=self.model, **calls)
            values = long["score"].to_numpy().reshape(len(new), -1)
            known = pd.concat([known, pd.DataFrame(values, index=new, columns=known.columns)])
        return known.loc[texts].to_numpy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return self.run_.scores.columns.to_numpy(object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _texts(X: Any) -> list[str]:
    table = None if isinstance(X, str) else pd.DataFrame(X)
    if table is None or (table.shape[1] != 1 and "text" not in table):
        raise InputError("X must be a list of texts, one column of texts, or a table with the column 'text'.")
    return list(clean_texts(table["text"] if "text" in table else table.iloc[:, 0]))
