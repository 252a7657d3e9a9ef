"""A simulated small judge, and what each method gets out of it.  python -m benchmarks.small_judge [SEEDS]

It is a simulation, not a language model. Its 200 texts have 16 dials and 17 further features.

- It misreads each text on each feature by an amount that persists. The paper's ratings reach a Stat.R of
  0.792 alone and 0.868 as a mean of twenty, which fixes the size of that and of the noise of one rating.
- Its open comparisons follow the paper's model. Each feature has a gamma of the paper's published fit, and
  the spread at which it is cited as often as there. Those numbers are from `criterion_gamma_sandwich.csv` in
  github.com/ArnaudoB/Interpretable-Feature-Discovery-LLM (CC BY 4.0).

Nothing published settles three assumptions. The dials are the 16 kept features with the highest rho. A
feature that is asked for by name is cited like the most readily cited one. And comparisons share all of the
ratings' misreading, so that neither can correct the other; `shared` lowers that.
"""

import json
import re
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

import featurechoice as fc
from featurechoice.stages.plan import plan_pairs
from paper_repro.metrics import recovery
from tests.scripted import FileJudge, fenced, stage_of

# Each feature's gamma and citation rate.
# fmt: off
DIALS = [
    (-2.43, 0.531), (-2.75, 0.414), (-2.54, 0.445), (-1.36, 0.613), (-1.37, 0.596), (-3.13, 0.293),
    (-1.52, 0.544), (-2.45, 0.392), (-1.48, 0.524), (-1.31, 0.562), (-2.11, 0.382), (-2.84, 0.264),
    (-2.05, 0.365), (-2.57, 0.271), (-4.74, 0.094), (-5.13, 0.074),
]
OTHERS = [
    (-4.16, 0.121), (-3.79, 0.133), (-2.98, 0.191), (-2.96, 0.192), (-2.37, 0.258), (-3.40, 0.194),
    (-8.55, 0.053), (-8.86, 0.028), (-6.61, 0.047), (-4.74, 0.068), (-3.10, 0.159), (-3.71, 0.112),
    (-3.88, 0.093), (-3.80, 0.091), (-4.67, 0.050), (-9.51, 0.009), (-8.54, 0.012),
]
# fmt: on
ONE_RATING, TWENTY_RATINGS = 0.792, 0.868
NOISE_SHARE = 1 - (20 * (ONE_RATING / TWENTY_RATINGS) ** 2 - 1) / 19  # Of one rating's variance.
FAITHFULNESS = ONE_RATING / np.sqrt(1 - NOISE_SHARE)  # The correlation of a dial with the judge's reading.
PAPER_DEGREE = 40
_POINTS_PER_SD = 2
_SIDES = {1: "first", -1: "second"}


@dataclass
class SmallJudge:
    """At `quality` 0 it is the paper's judge. Toward 1 its misreading and its noise shrink to a twentieth.

    Call it with a request's messages, or take whole tables from `verdicts` and `ratings`.
    """

    texts: int = 200
    quality: float = 0.0
    shared: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        self._rng, self._fault = np.random.default_rng(self.seed), 20.0**-self.quality
        self.names = [f"dial {n}" for n in range(len(DIALS))] + [f"other {n}" for n in range(len(OTHERS))]
        self.ids = [f"t{number:05}" for number in range(self.texts)]
        truth, slip, other_slip = self._rng.normal(size=(3, self.texts, len(self.names)))
        self.dials = pd.DataFrame(truth, self.ids, self.names).iloc[:, : len(DIALS)]
        lost = self._fault * (1 - FAITHFULNESS**2)
        in_pairs = self.shared * slip + np.sqrt(1 - self.shared**2) * other_slip
        self._alone, self._paired = (np.sqrt(1 - lost) * truth + np.sqrt(lost) * s for s in (slip, in_pairs))
        self._gamma = np.array([gamma for gamma, _ in DIALS + OTHERS])
        self._spread = np.array([_spread(*feature) for feature in DIALS + OTHERS])

    @property
    def items(self) -> pd.DataFrame:
        """The texts only say which they are, padded to the length of a cover letter."""
        texts = [f"Text {number}. {'word ' * 230}" for number in range(self.texts)]
        return pd.DataFrame({"id": self.ids, "text": texts})

    def verdicts(self, degree: int) -> pd.DataFrame:
        """Open comparisons, as the table that `fc.fit` takes."""
        pairs = pd.DataFrame(plan_pairs([self.ids], degree, self.seed), columns=["first", "second"])
        first, second = (pd.Index(self.ids).get_indexer(pairs[side]) for side in pairs)
        return pairs.join(pd.DataFrame(self._compare(first, second, self._gamma), columns=self.names))

    def ratings(self, repeats: int = 1) -> pd.DataFrame:
        """The mean of so many ratings, texts by features."""
        mean = np.mean([self._rate(np.arange(self.texts)) for _ in range(repeats)], axis=0)
        return pd.DataFrame(mean, self.ids, self.names)

    def __call__(self, messages: list[dict[str, str]]) -> str:
        system, user, stage = messages[0]["content"], messages[1]["content"], stage_of(messages)
        listed = _listed("".join(fenced("(?:known_)?features", system)))
        shown = [int(number) for number in re.findall(r"^Text (\d+)\.", user, re.MULTILINE)]
        reply: dict[str, Any]
        if stage == "rate":
            marks = dict(zip(self.names, self._rate(shown[0]), strict=True))
            reply = {f"f{number}": marks[name] for number, name in enumerate(listed, 1)}
        elif stage in ("compare", "second_look", "check"):
            gamma = self._gamma.max() if stage == "check" else self._gamma
            sides = dict(zip(self.names, self._compare(shown[0], shown[1], gamma), strict=True))
            found = [{"feature": f, "winner": _SIDES[s]} for f, s in sides.items() if s and f not in listed]
            by_name = {
                word: [n for n, f in enumerate(listed, 1) if sides[f] == s] for s, word in _SIDES.items()
            }
            reply = by_name if stage == "check" else {"differences": found}
        elif stage == "place":
            phrases = enumerate(_listed(fenced("phrases", user)[0]), 1)
            reply = {"rows": [[n, listed.index(p) + 1] if p in listed else [n] for n, p in phrases]}
        else:
            reply = {"features": _authored(stage, user)}
        return json.dumps(reply)

    def _compare(self, first: Any, second: Any, gamma: Any) -> np.ndarray:
        gap = self._spread * (self._paired[first] - self._paired[second])
        cited = self._rng.random(gap.shape) < special.expit(np.logaddexp(gap, -gap) + gamma)
        return cited * np.where(self._rng.random(gap.shape) < special.expit(gap / self._fault), 1, -1)

    def _rate(self, text: Any) -> np.ndarray:
        """Rounding to whole marks is part of the noise."""
        noise = max(self._fault * NOISE_SHARE / (1 - NOISE_SHARE) - 1 / 12 / _POINTS_PER_SD**2, 0)
        reading = self._alone[text] + np.sqrt(noise) * self._rng.normal(size=self._alone[text].shape)
        return np.clip(np.round(5 + _POINTS_PER_SD * reading), 0, 10)


def _spread(gamma: float, rate: float) -> float:
    """The standard deviation of scores at which a feature with this gamma is cited at this rate."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(81)

    def excess(spread: float) -> float:
        gap = np.sqrt(2) * spread * nodes
        return weights @ special.expit(np.logaddexp(gap, -gap) + gamma) / weights.sum() - rate

    return optimize.brentq(excess, 0, 20)


def _listed(text: str) -> list[str]:
    return re.findall(r"^f?\d+\. ((?:dial|other) \d+)", text, re.MULTILINE)


def _authored(stage: str, user: str) -> list[dict[str, Any]]:
    """The author knows nothing of the dials: it takes the features that were named most often."""
    if stage == "rubric":
        names, notes = re.findall(r"^\d+ (.+)", fenced("phrases", user)[0], re.MULTILINE), defaultdict(list)
    else:
        lines = re.findall(r"^(\d+)\. (.+) \((\d+)\)", fenced("notes", user)[0], re.MULTILINE)
        names = [name for name, _ in Counter({name: int(n) for _, name, n in lines}).most_common()]
        notes = defaultdict(list, {name: [int(number)] for number, name, _ in lines})
    return [{"name": name, "description": "", "guide": "word " * 60, "notes": notes[name]} for name in names]


def by_default(judge: SmallJudge, **options: Any) -> tuple[int, pd.DataFrame]:
    """The calls and the levels of a run of `discover`."""
    with tempfile.TemporaryDirectory() as out:
        run = FileJudge(judge).run_at_once(judge.items, out, calibrate=False, **options)
    return run.summary["calls"], run.levels


def methods(judge: SmallJudge) -> Iterator[tuple[str, int, pd.DataFrame]]:
    """Each method's name, calls and scores."""
    verdicts = judge.verdicts(PAPER_DEGREE)
    yield "The paper's method", len(verdicts), fc.fit(verdicts, preset="paper").scores
    yield "The same, unscreened", len(verdicts), fc.fit(verdicts, preset="paper", keep_all=True).scores
    yield "One rating", judge.texts, judge.ratings()
    yield "Twenty ratings", 20 * judge.texts, judge.ratings(20)
    high = {"target_reliability": 0.97, "allowance": 4 * judge.texts}
    yield "Target 0.97, 40 features", *by_default(judge, max_features=40, **high)
    yield "Target 0.97", *by_default(judge, **high)
    yield "Default", *by_default(judge)


def main(seeds: int) -> None:
    warnings.simplefilter("ignore", fc.FeatureChoiceWarning)
    judge, rows = SmallJudge(), []
    held_out = fc.calibrate(fc.fit(judge.verdicts(PAPER_DEGREE), preset="paper")).metrics
    print(f"Held out, where the paper has 83.8% of winners and 72.6% of citations:\n{held_out.round(3)}\n")
    for judge in (SmallJudge(seed=seed) for seed in range(seeds)):
        for name, calls, scores in methods(judge):
            found = recovery(scores, judge.dials)
            rows.append((name, calls, found.features, len(DIALS) * found.tracked, found.statistical))
            print(judge.seed, *rows[-1], file=sys.stderr)
    table = pd.DataFrame(rows, columns=["method", "calls", "features", "dials", "Stat.R"])
    print(table.groupby("method", sort=False).agg(["mean", "min", "max"]).round(3).to_string())


if __name__ == "__main__":
    main(int((sys.argv[1:] or [3])[0]))
