"""The ratings table: repeats, raters, the holistic rating, and rows that are no item."""

import numpy as np
import pandas as pd

from featurechoice.data.ratings import rating_columns, read_ratings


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
