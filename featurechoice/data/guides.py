"""Scoring guides: what earns each level of a feature, and passages that show some of those levels."""

import pandas as pd

from featurechoice.data.cells import as_text, ids, numbers
from featurechoice.data.tables import Source, read_table

GUIDE_COLUMNS = ["feature", "guide", "examples", "call"]


def read_guides(source: Source) -> pd.DataFrame:
    """`feature`, `guide`, `examples` and `call`, which counts the times that features were added."""
    table = read_table(source, ["feature", "guide"], ["examples", "call"], what="the guides")
    table = table.assign(**{name: "" for name in GUIDE_COLUMNS if name not in table})
    columns = {
        "feature": ids(table, "feature", unique=True),
        "guide": as_text(table["guide"]),
        "examples": as_text(table["examples"]),
        "call": numbers(table, "call").fillna(0).astype(int),
    }
    return pd.DataFrame(columns).reset_index(drop=True)


def wording_of(guides: pd.DataFrame) -> dict[str, str]:
    """What a rater is told of each feature."""
    examples = guides["examples"] if "examples" in guides else [""] * len(guides)
    return {
        name: f"{guide} Examples: {shown}" if shown else guide
        for name, guide, shown in zip(guides["feature"], guides["guide"], examples, strict=True)
    }
