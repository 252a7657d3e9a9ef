import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import featurechoice as fc

PAIRS, NOISE = fc.simulate(200, 4, 20, seed=11)
PAIRS = PAIRS[["first", "second"]].assign(judge=np.random.default_rng(1).choice(["a", "b"], len(PAIRS)))
WORDS = pd.Series(np.exp(np.random.default_rng(2).normal(4, 0.6, 200)).astype(int), NOISE.index)
ITEMS = pd.DataFrame(
    {"id": NOISE.index, "text": ["word " * count for count in WORDS], "year": np.arange(200) % 2}
)
LENGTH_GAP = np.log(PAIRS["first"].map(WORDS) / PAIRS["second"].map(WORDS)).to_numpy()[:, None]


def covers(run, term, truth):
    table = run.coefficients[run.coefficients["term"] == term]
    return (
        len(table) == np.size(truth)
        and (np.abs(table["estimate"] - truth) < 3 * table["se"]).all()
        and table["se"].max() < 0.3
    )


@pytest.mark.parametrize("verbosity", [0, 0.8])
def test_a_verbosity_bias_is_told_from_a_correlation_with_length(verbosity):
    scores = NOISE.add(np.log(WORDS), axis=0)
    run = fc.fit(
        fc.simulate_verdicts(scores, PAIRS, position=verbosity * LENGTH_GAP),
        items=ITEMS,
        winner="x_length_gap",
    )
    table = run.coefficients[run.coefficients["term"] == "x_length_gap"].set_index("channel")
    assert table.loc["winner", "lower"] < verbosity < table.loc["winner", "upper"] < verbosity + 0.4
    assert "model's form" in table.loc["winner", "note"]
    assert table.loc["prior", "estimate"].to_numpy() == pytest.approx(1, abs=0.4)


def test_terms_by_judge_by_feature_and_by_item():
    by_feature, second = np.array([-1, 0, 0.5, 1]), (PAIRS[["judge"]] == "b").to_numpy()
    scores = NOISE.add(ITEMS["year"].to_numpy(), axis=0)
    verdicts = fc.simulate_verdicts(scores, PAIRS, gamma=-2 + 0.7 * second, position=by_feature)
    run = fc.fit(verdicts, items=ITEMS, citation="judge", winner="feature", prior="year")
    assert (
        covers(run, "position", by_feature)
        and covers(run, "judge[T.b]", 0.7)
        and covers(run, "year", np.ones(4))
    )
    pair = PAIRS.head(1)[["first", "second"]]
    a, average, b = (
        run.predict(table)["p_cited"] for table in (pair.assign(judge="a"), pair, pair.assign(judge="b"))
    )
    assert (a < average).all() and (average < b).all()
    with pytest.raises(fc.InputError, match="stranger"):
        run.predict(pair.assign(judge="stranger"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"winner": "x_one"}, "'x_one' cannot be identified"),
        ({"citation": "x_a + x_twice"}, "'x_twice' cannot be identified"),
        ({"citation": "x_label"}, "'x_label' cannot be identified"),
        (
            {"winner": "x_length_gap", "winner_only": True, "items": ITEMS},
            "'x_length_gap' cannot be identified",
        ),
        ({"prior": "year", "items": ITEMS.assign(year=3)}, "'year' cannot be identified"),
        ({"winner": "x_length_gap"}, "texts are given"),
        ({"winner": "x_holes"}, "'x_holes', which is empty in 1 rows"),
        ({"winner": "x_a +* x_one"}, "cannot be evaluated"),
        ({"winner": "log(x_a)"}, "not a finite number"),
        ({"ridge": "lots"}, "ridge must be"),
        ({"keep": "absent"}, "Cannot keep 'absent'"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_bad_term_or_option_is_named(options, message):
    a = np.random.default_rng(0).standard_normal(len(PAIRS))
    pairs = PAIRS.assign(x_one=1, x_a=a, x_twice=2 * a + 1, x_label="same", x_holes=np.r_[np.nan, a[1:]])
    with pytest.raises(fc.InputError, match=message):
        fc.fit(fc.simulate_verdicts(NOISE, pairs), **options)


def test_a_swapped_citation_function_is_fitted_and_predicts_its_own_data_better(tmp_path):
    def square(gap):
        return jnp.square(gap)

    verdicts = fc.simulate_verdicts(NOISE, PAIRS, gamma=-3, citation_function=square)
    own = fc.fit(verdicts, citation_function=square, out=tmp_path, calibrate=False)
    assert own.features["gamma"].to_numpy() == pytest.approx(-3, abs=0.35)
    assert own.objective < fc.fit(verdicts).objective - 10
    with pytest.raises(fc.InputError, match="citation_function"):
        fc.predict(tmp_path, PAIRS.head())
