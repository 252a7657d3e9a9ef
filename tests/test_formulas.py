"""A formula reaches columns, arithmetic and a fixed list of functions, and nothing else."""

import formulaic
import numpy as np
import pandas as pd
import pytest

from featurechoice.errors import InputError
from featurechoice.inference.design.formulas import columns, formula_variables, item_covariates

TABLE = pd.DataFrame(
    {
        "x_min": np.random.default_rng(0).uniform(1, 9, 24),
        "year": [7, 8, 9] * 8,
        "judge": list("abcd") * 6,
        "class.size": np.arange(10, 34),
    }
)


def matrix(formula, table=TABLE, new=None):
    return pd.DataFrame({column.name: column.values for column in columns(formula, table, new)})


@pytest.mark.parametrize(
    "formula",
    [
        "scale(x_min) + center(np.log(year))",
        "poly(x_min, 2) + standardize(year)",
        "bs(x_min, df=4)",
        "bs(x_min, knots=[3, 5.5], degree=1) + cr(year + x_min, df=3)",
        "C(year) + judge",
        "0 + C(judge, contr.treatment('c'))",
        "C(judge, Sum) + C(year, contr.poly)",
        "C(judge, Treatment(reference='b'), levels=['d', 'c', 'b', 'a'])",
        "`class.size` + log(`class.size`) + Q('year')",
        "judge * scale(x_min) - 1",
        "(year + x_min + judge)**2",
        "I(x_min**2 / -3) + {year % 2} + I((judge == 'a') & (x_min > 4)) + C(year // 2)",
        "np.where(judge != 'a', np.sqrt(x_min), 0) + np.minimum(x_min, 5)",
    ],
)
def test_transforms_give_formulaics_columns_and_code_new_rows_alike(formula):
    expected = pd.DataFrame(formulaic.model_matrix(formula, TABLE.astype({"judge": object}))).astype(float)
    pd.testing.assert_frame_equal(matrix(formula), expected)
    pd.testing.assert_frame_equal(matrix(formula, new=TABLE[5:7]), expected[5:7].reset_index(drop=True))


def test_a_column_may_have_any_name():
    table = TABLE.set_axis(["scale", "a b (c)", "class", "a b"], axis="columns")
    found = columns("0 + scale(scale) + I(`a b (c)` * `a b`) + feature:C(`class`)", table)
    assert [(c.name, set(c.variables), c.per_feature) for c in found[:3]] == [
        ("scale(scale)", {"scale"}, False),
        ("I(`a b (c)` * `a b`)", {"a b (c)", "a b"}, False),
        ("C(`class`)[a]", {"class"}, True),
    ]


def test_new_rows_may_lack_a_variable_or_pass_a_splines_range():
    formula, new = "0 + bs(x_min, df=4) + poly(year, 2)", pd.DataFrame({"x_min": [50.0]})
    np.testing.assert_allclose(matrix(formula, new=new), [[0, 0, 0, 1, 0, 0]], atol=1e-12)
    with pytest.raises(InputError, match="'z'"):
        columns("judge", TABLE, pd.DataFrame({"judge": ["z"]}))


def test_the_columns_that_a_formula_reads_are_known_without_a_table():
    formula = "feature:scale(np.log(a + `b c`)) + C(d, Sum) + Q('e') + position"
    assert formula_variables(formula) == {"a", "b c", "d", "e"}
    assert formula_variables(None) == formula_variables("0") == set()


@pytest.mark.parametrize(
    "template",
    [
        "open(PATH, 'w')",
        "{__import__('pathlib').Path(PATH).touch()}",
        "x_min.to_csv(PATH)",
        "np.savetxt(PATH, x_min)",
        "scale(x_min, center=open(PATH, 'w'))",
        "C(judge, contr.treatment(open(PATH, 'w')))",
        "I([open(PATH, 'w') for _ in x_min])",
        "I((lambda: open(PATH, 'w'))())",
        "I(f'{open(PATH, chr(119))}')",
        "log(`x_min` + open(PATH, 'w').write('`'))",
    ],
)
def test_a_formula_runs_no_code(template, tmp_path):
    formula = template.replace("PATH", repr(str(tmp_path / "made")))
    for attempt in (formula_variables, matrix):
        with pytest.raises(InputError, match="formula"):
            attempt(formula)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("I(x_min + 9**9**9**9)", "not a finite number"),
        ("I(judge * 1000000000)", "judge is text"),
        ("I('a' * 1000000000)", "is text"),
        ("poly(x_min, 1000000000)", "at most 20"),
        ("bs(x_min, df=1e9)", "at most 20"),
        ("poly(poly(x_min, 20), 20)", "cannot stand inside"),
        ("scale(x_min, _state=1)", "no setting"),
        ("np.log(x_min, year)", "takes 1"),
        ("scale(log(x_min - 5))", "not a finite number"),
        ("(year + x_min)**99", "crosses terms"),
        ("*".join("abcdefghijklmnopqrstuvwxyz"), "Terms that a formula expands to"),
        (":".join("abcdefg"), "Factors crossed"),
        ("C(x_min):C(`class.size`):judge", "2,305 is past the limit"),
        ("year + " * 400 + "1", "Characters in a formula"),
        ("I(" + "-" * 1500 + "year)", "cannot be evaluated"),
        ("year ~ x_min", "only the terms"),
        ("scale(x_min, 1, 2, 3, 4, 5)", "too many"),
    ],
)
def test_a_formula_that_is_wrong_or_too_large_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        columns(formula, TABLE)


@pytest.mark.parametrize(
    ("sentence", "words"),
    [("Four words stand here. ", 4), ("我们今天学习。", 4), ("ภาษาไทยง่ายมาก", 2.8), ("我用 Python,写。", 3)],
)
def test_length_grows_with_the_text_in_any_script(sentence, words):
    items = pd.DataFrame({"id": ["short", "long"], "text": [sentence, sentence * 10]})
    np.testing.assert_allclose(np.exp(item_covariates(items)["log_length"]), [words, 10 * words])
