"""The ratings table: repeats, raters, the holistic rating, and rows that are no item."""

import numpy as np
import pandas as pd
import pytest

from featurechoice.data.matching import matched_ratings, spelled_as
from featurechoice.data.ratings import rating_columns, read_ratings
from featurechoice.errors import FeatureChoiceWarning, InputError

KNOWN = ["01", "02", "10", "11", "L007"]
RATINGS = pd.DataFrame({"id": KNOWN, "wit": [1.0, 4, 6, 9, 3], "care": [2.0, 2, 7, 8, 8]})


def with_rows(*rows):
    return pd.concat([RATINGS, pd.DataFrame(rows, columns=RATINGS.columns)], ignore_index=True)


def test_repeats_stay_separate_rows_with_their_raters(tmp_path):
    (tmp_path / "r.csv").write_text("ID,Overall,wit,Rater\na,7,1,01\na,,2,NA\nb,5,,02\n")
    ratings = read_ratings(tmp_path / "r.csv")
    expected = {
        "id": list("aab"),
        "rater": ["01", None, "02"],
        "wit": [1, 2, np.nan],
        "overall": [7, np.nan, 5],
    }
    pd.testing.assert_frame_equal(ratings, pd.DataFrame(expected))
    pd.testing.assert_frame_equal(read_ratings(ratings), ratings)
    assert rating_columns(ratings) == ["wit"]


@pytest.mark.parametrize("items_given", [True, False])
@pytest.mark.parametrize(
    "rows",
    [
        [("Total", 102, 1), ("Marked in May", np.nan, np.nan)],
        [("Class average (n=5)", 5, 5), ("Max", 10, 10)],
        [("Keskiarvo", 4.6, 5.4), ("Yhteensä", 23, 27)],
        [("1", 1, 2), ("7", 3, 3), ("l7", 3, 8), ("10.0", 6, 7)],
    ],
)
def test_rows_that_match_no_item_are_named_and_left_out(rows, items_given):
    with pytest.warns(FeatureChoiceWarning, match="match no item") as caught:
        pd.testing.assert_frame_equal(matched_ratings(with_rows(*rows), KNOWN, items_given), RATINGS)
    assert all(repr(row[0]) in str(caught[0].message) for row in rows)


def test_a_text_that_was_only_rated_is_an_item_unless_the_items_table_lacks_it():
    ratings = with_rows(("12", 5, 5), ("Max Weber", 5, 5), ("late", 10, 10))
    pd.testing.assert_frame_equal(matched_ratings(ratings, KNOWN, items_given=False), ratings)
    with pytest.warns(FeatureChoiceWarning, match="'12', 'Max Weber', 'late'"):
        assert len(matched_ratings(ratings, KNOWN, items_given=True)) == 5


def test_a_column_of_remarks_is_named_and_a_features_case_does_not_matter():
    with pytest.warns(FeatureChoiceWarning, match="no numbers: 'Remarks'"):
        ratings = read_ratings(RATINGS.assign(Remarks="checked"))
    assert rating_columns(spelled_as(ratings, ["Wit", "care", "Care"])) == ["Wit", "care"]


def test_lost_zeros_are_named_as_the_cause():
    with pytest.raises(InputError, match="If '1' is '01'"):
        matched_ratings(RATINGS.head(2).assign(id=["1", "2"]), KNOWN, items_given=True)
