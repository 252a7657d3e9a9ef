"""A simulated judge with known weights and biases, whose reasons can be coloured by its choice."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

WEIGHTS = (1.5, 1.0, -0.5, 0.0, 0.0, 0.0)
POSITION, LENGTH = 0.6, 1.0


@dataclass(frozen=True)
class Planted:
    """`reasons` is one of:

    honest: differences are named by the paper's likelihood, whoever won.
    strengths: only the winner's strengths are named, by the paper's audit model.
    flattering: as honest, but half of the loser's strengths go unsaid, and a seventh of all features are
        credited to the winner whatever the truth. The fitted model has neither mechanism.
    """

    reasons: str = "strengths"
    degree: int = 20  # 1: every text appears once
    decisions: int = 1000
    correlation: float = 0.0
    remainder: float = 0.0
    spread: float = 1.5
    weights: tuple[float, ...] = WEIGHTS

    def log(self, seed: int) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series]:
        """The verdicts, the items and each item's true overall quality."""
        rng, count, features = np.random.default_rng(seed), self.decisions, len(self.weights)
        size = 2 * count // self.degree
        scores = np.sqrt(1 - self.correlation) * rng.standard_normal((size, features))
        scores += np.sqrt(self.correlation) * rng.standard_normal((size, 1))
        # Longer texts have more of the first feature, so a length bias must be told from a taste for it.
        words = np.exp(5 + 0.5 * (0.5 * scores[:, 0] + 0.87 * rng.standard_normal(size))).round()
        quality = scores @ self.weights + self.remainder * rng.standard_normal(size)
        first, second = np.concatenate([rng.permutation(size) for _ in range(self.degree)]).reshape(-1, 2).T
        odds = quality[first] - quality[second] + POSITION + LENGTH * np.log(words[first] / words[second])
        choice = np.where(rng.random(len(odds)) < expit(odds), 1, -1)
        cells = self._cells(self.spread * (scores[first] - scores[second]), choice[:, None], rng)
        ids = pd.Index([f"t{index}" for index in range(size)])
        verdicts = pd.DataFrame(cells, columns=[f"feature{k + 1}" for k in range(features)])
        verdicts.insert(0, "overall", np.where(choice > 0, "first", "second"))
        verdicts = pd.concat([pd.DataFrame({"first": ids[first], "second": ids[second]}), verdicts], axis=1)
        return verdicts, pd.DataFrame({"id": ids, "log_length": np.log(words)}), pd.Series(quality, ids)

    def _cells(self, gap: np.ndarray, choice: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        talk = np.linspace(-1, 0.5, gap.shape[1])  # the judge talks most of what matters least
        if self.reasons == "strengths":
            return choice * (rng.random(gap.shape) < expit(choice * gap + talk))
        cited = rng.random(gap.shape) < expit(np.logaddexp(gap, -gap) + talk - 1.5)
        cells = cited * np.where(rng.random(gap.shape) < expit(gap), 1, -1)
        if self.reasons == "honest":
            return cells
        cells = np.where((cells == -choice) & (rng.random(gap.shape) < 0.5), 0, cells)
        return np.where(rng.random(gap.shape) < 1 / 7, choice, cells)
