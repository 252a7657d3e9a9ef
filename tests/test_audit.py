from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import featurechoice as fc
from featurechoice.analysis.audit.judging import audit_judges
from featurechoice.analysis.audit.result import Audit

SPREADS = np.array([1.5, 1.0, 0.5, 0.1])
GAMMAS = np.array([-2.0, -1.0, -1.0, 0.5])  # the judge talks most about what matters least


def decisions(seed=0, position=0.8, verbosity=1.0, spreads=SPREADS):
    rng = np.random.default_rng(seed)
    pairs, truth = fc.simulate(100, 4, 30, spread=spreads, seed=1)
    pairs = pairs[["first", "second"]]
    words = pd.Series(np.exp(np.random.default_rng(2).normal(4, 0.5, 100)).astype(int), truth.index)
    gap = truth.loc[pairs["first"]].to_numpy() - truth.loc[pairs["second"]].to_numpy()
    length = np.log(pairs["first"].map(words) / pairs["second"].map(words)).to_numpy()
    choice = np.where(rng.random(len(gap)) < expit(gap.sum(axis=1) + position + verbosity * length), 1, -1)
    cited = rng.random(gap.shape) < expit(choice[:, None] * gap + GAMMAS)
    verdicts = pairs.assign(overall=np.where(choice > 0, "first", "second"))
    verdicts[list(truth.columns)] = cited * choice[:, None]
    items = pd.DataFrame({"id": truth.index, "text": ["word " * count for count in words]})
    return verdicts, items, truth


def audit(verdicts, items=None, **options):
    fit = fc.fit(verdicts, items=items, keep_all=True)
    return audit_judges(replace(fit, options=replace(fit.options, **options)))


@pytest.mark.parametrize("backend", ["mle", "nuts"])
@pytest.mark.filterwarnings("ignore::featurechoice.ConvergenceWarning")
def test_planted_parameters_are_recovered(backend):
    verdicts, items, truth = decisions()
    fit, result = audit(verdicts, items, backend=backend, draws=200, warmup=150)
    features, judge = result.features.set_index("feature").sort_index(), result.judges.iloc[0]
    assert features["importance"].to_numpy() == pytest.approx(truth.std().to_numpy(), abs=0.15)
    assert features["gamma"].to_numpy() == pytest.approx(GAMMAS, abs=0.3)
    assert judge["position_lower"] < 0.8 < judge["position_upper"] < judge["position_lower"] + 0.5
    assert 0 < judge["length_lower"] < 1.0 < judge["length_upper"]
    assert judge["accuracy"] > judge["baseline"] + 0.15
    assert features["mentioned"].idxmax() == features["importance"].idxmin() == "feature4"
    assert fit.features["importance"].to_numpy() == pytest.approx(features["importance"].to_numpy())


def test_judges_are_told_apart_and_the_audit_survives_its_files(tmp_path):
    (one, items, truth), (two, *_) = (
        decisions(),
        decisions(1, position=-1, verbosity=0, spreads=SPREADS[::-1]),
    )
    verdicts = pd.concat([one.assign(judge="007"), two.assign(judge="b")])
    verdicts["feature2"] *= -1  # named as a flaw
    result = audit(verdicts, items)[1]
    result.save(tmp_path)
    result = Audit.load(tmp_path)
    judges = result.judges.set_index("judge")
    assert judges.loc[["007", "b"], "position"].to_numpy() == pytest.approx([0.8, -1], abs=0.25)
    assert list(result.features.groupby("judge")["feature"].first()[["007", "b"]]) == ["feature1", "feature4"]
    assert set(result.features.query("prefers == 'less'")["feature"]) == {"feature2"}
    best, worst = truth["feature1"].idxmax(), truth["feature1"].idxmin()
    parts = result.explain(best, worst, "007")
    assert parts.index[0] == "feature1"
    assert parts.sum() + result.explain(worst, best, "007").sum() == pytest.approx(
        2 * judges.loc["007", "position"]
    )


def test_swaps_are_counted():
    verdicts = decisions()[0].drop_duplicates(["first", "second"])
    verdicts = verdicts[verdicts["first"] < verdicts["second"]]
    swapped = verdicts.head(100).rename(columns={"first": "second", "second": "first"})
    swapped.iloc[:70, swapped.columns.get_loc("overall")] = swapped["overall"][:70].map(
        {"first": "second", "second": "first"}
    )
    judge = audit(pd.concat([verdicts, swapped]))[1].judges.iloc[0]
    assert (judge["swapped_pairs"], judge["swap_consistency"]) == (100, 0.7)
    assert np.isnan(judge["length"])


def test_comparisons_without_a_choice_are_refused():
    with pytest.raises(fc.InputError, match="overall choice"):
        audit(decisions()[0].drop(columns="overall"))
