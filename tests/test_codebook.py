"""From rationales to verdicts, and what follows a feature when the codebook is edited."""

import numpy as np
import pandas as pd
import pytest

from featurechoice.data.codebook import Codebook, fold_of, read_codebook, record_names, write_codebook
from featurechoice.data.ratings import carry_ratings
from featurechoice.data.rationales import read_rationales
from featurechoice.data.verdicts import build_verdicts, feature_columns, read_verdicts, write_verdicts
from featurechoice.errors import FeatureChoiceWarning, InputError
from tests.conftest import shared

BOOK = Codebook.build(
    [
        *[(phrase, "Wit", 1) for phrase in ("jokes", "puns", "irony", "wit and typos")],
        *[(phrase, "Errors", 1) for phrase in ("typos", "slips", "wit and typos")],
        ("good spelling", "Errors", -1),
        ("polish", "Care", 1),
        ("odd", "", 1),
    ],
    {"Wit": "Is funny.", "Errors": "Has mistakes.", "Care": "Is careful.", "Tact": "From the user's rubric."},
)
RATINGS = pd.DataFrame(
    {"id": ["a", "b"], "Wit": [2.0, 8], "Errors": [9.0, 1], "Care": [3.0, 7], "Tact": [4.0, 6]}
)


def said(*mentions, **more):
    return {
        "first": "a",
        "second": "b",
        "differences": [{"feature": f, "winner": w} for f, w in mentions],
        **more,
    }


def cells(codebook, record):
    table = build_verdicts(read_rationales([said(), record]), codebook)
    return table[feature_columns(table)].iloc[1].dropna().to_dict()


@pytest.fixture
def path(tmp_path):
    write_codebook(BOOK, tmp_path / "codebook.csv")
    return tmp_path / "codebook.csv"


def edit(path, change):
    change(pd.read_csv(path)).to_csv(path, index=False)
    return read_codebook(path)


def renamed(path, **names):
    return edit(path, lambda rows: rows.replace({"feature": names}))


def test_the_hiring_verdicts_are_reproduced():
    records = read_rationales(shared("hiring/rationales.jsonl"))
    built = build_verdicts(records, read_codebook(shared("hiring/codebook.csv")))
    pd.testing.assert_frame_equal(built, read_verdicts(shared("hiring/verdicts.csv")), check_like=True)


def test_public_logs_are_read():
    log = read_rationales(shared("public/vicuna_gpt4_pairwise/rationales.jsonl"))
    assert (len(log), sum(record.overall is None for record in log)) == (4480, 13)
    assert all(record.reason for record in read_rationales(shared("public/cmv/llm_rationales.jsonl")))


def test_a_cell_is_the_sign_of_its_signed_mentions():
    record = said(
        (" Wit AND  typos", "second"), ("good spelling", "first"), ("odd", "first"), ("new", "first")
    )
    assert cells(BOOK, record) == {"Wit": -1, "Errors": -1, "Care": 0, "Tact": 0}
    assert cells(BOOK, said(("jokes", "first"), ("puns", "second")))["Wit"] == 0


def test_what_could_not_be_cited_is_missing():
    assert cells(BOOK, {"first": "a", "second": "b"}) == {}
    assert cells(BOOK, said(("Tact", "first"), asked=["Tact", "Wit"])) == {"Tact": 1, "Wit": 0}
    look = said(("polish", "first"), ("jokes", "first"), mode="second_look", excluded=["Wit", "Errors"])
    assert cells(BOOK, look) == {"Care": 1, "Tact": 0}


def test_a_row_with_a_fold_counts_in_that_fold_alone(tmp_path):
    fold = fold_of("b", "a")
    write_codebook(Codebook.build([("p", "A", -1, fold), ("p", "B", 1, fold % 5 + 1)]), tmp_path / "c.csv")
    assert cells(read_codebook(tmp_path / "c.csv"), said(("p", "first"))) == {"A": -1, "B": 0}


def test_a_codebook_reads_back(path):
    again = read_codebook(path)
    assert (set(again.entries), again.descriptions) == (set(BOOK.entries), BOOK.descriptions)


@pytest.mark.parametrize("columns", [slice(None), slice("phrase", "sign")])
def test_a_renamed_feature_keeps_its_description_ratings_and_answers(path, columns):
    names = {"Wit": "Humour", "Tact": "Diplomacy"}
    book = edit(path, lambda rows: rows.replace({"feature": names}).loc[::-1, columns])
    assert book.descriptions == {names.get(name, name): text for name, text in BOOK.descriptions.items()}
    pd.testing.assert_frame_equal(
        carry_ratings(RATINGS, book), RATINGS.rename(columns=names), check_like=True
    )
    assert cells(book, said(("Tact", "second"), asked=["Tact", "Wit"])) == {"Diplomacy": -1, "Humour": 0}
    assert "Humour" not in cells(book, said(mode="second_look", excluded=["Wit"]))


def test_a_name_can_change_again_after_answers_were_bought_under_it(path):
    record_names(renamed(path, Wit="Humour"), path)
    book = renamed(path, Humour="Fun")
    assert book.resolve("Wit") == book.resolve("Humour") == ("Fun", 1)
    assert book.descriptions["Fun"] == "Is funny."


def test_swapped_names_follow_their_phrases_and_cannot_be_bought_under(path):
    book = renamed(path, Wit="Care", Care="Wit")
    assert carry_ratings(RATINGS, book)["Care"].tolist() == [2, 8]
    with pytest.raises(InputError, match="not used before"):
        record_names(book, path)


def test_merged_features_share_their_ratings_and_descriptions(path):
    book = renamed(path, Tact="Care")
    assert carry_ratings(RATINGS, book)["Care"].tolist() == [3.5, 6.5]
    assert book.descriptions["Care"] == "Is careful. From the user's rubric."


def test_a_feature_merged_with_its_signs_reversed_has_its_ratings_reversed(path):
    def merge(rows):
        rows.loc[rows["feature"] == "Errors", "sign"] *= -1
        return rows.replace({"feature": {"Errors": "Care"}})

    book = edit(path, merge)
    assert carry_ratings(RATINGS, book)["Care"].tolist() == [2, 8]
    assert carry_ratings(RATINGS.tail(1), book, like=RATINGS)["Care"].tolist() == [8]
    assert cells(book, said(("Errors", "first"), asked=["Errors"])) == {"Care": -1}


def test_moving_a_phrase_is_no_merge_and_a_removed_feature_has_no_heir(path):
    def change(rows):
        rows.loc[rows["phrase"] == "jokes", "feature"] = "Care"  # The row that holds Wit's description.
        return rows[rows["feature"] != "Errors"]

    book = edit(path, change)
    assert book.descriptions == {name: text for name, text in BOOK.descriptions.items() if name != "Errors"}
    with pytest.warns(FeatureChoiceWarning, match="'Errors'"):
        pd.testing.assert_frame_equal(
            carry_ratings(RATINGS, book), RATINGS.drop(columns="Errors"), check_like=True
        )


def test_the_users_own_description_and_spelling_count(path):
    def change(rows):
        rows.loc[rows["phrase"] == "puns", ["feature", "description"]] = [" wit", "Mine."]
        return rows

    book = edit(path, change)
    assert (book.features, book.descriptions["Wit"]) == (BOOK.features, "Mine.")


@pytest.mark.parametrize(
    "name", ["first", "Overall", "mode", "round", "judge", "id", "x_factor", "X_ray", "=1+1"]
)
def test_a_feature_named_like_a_reserved_column_stays_a_feature(path, name):
    book = renamed(path, Wit=name)
    write_verdicts(
        build_verdicts(read_rationales([said(("jokes", "second"))]), book), path.with_name("v.csv")
    )
    table, feature = read_verdicts(path.with_name("v.csv")), book.resolve("Wit").feature
    assert name in feature
    assert feature in feature_columns(table)
    assert table.loc[0, ["first", feature]].tolist() == ["a", -1]
    np.testing.assert_array_equal(carry_ratings(RATINGS, book)[feature], [2, 8])


def test_a_sign_must_be_one_or_minus_one():
    with pytest.raises(InputError, match="row 2, column 'sign': '0'"):
        read_codebook(pd.DataFrame({"phrase": ["a", "b"], "feature": "F", "sign": [1, 0]}))
