"""How far people agree with the judge, arranged for the page."""

import pandas as pd

from featurechoice.analysis.validation import Validation
from featurechoice.report.diagnostics import headed
from featurechoice.report.figures import intervals
from featurechoice.report.wording import Point, listed, plural

_AGREES = 0.7  # the least correlation that reassures


def agreement(validation: Validation) -> pd.DataFrame:
    table = validation.features
    table = table.assign(
        agreement=intervals(table, "agreement", "agreement_", "z.2f"), bias=intervals(table, "bias", "bias_")
    )
    names = {
        "feature": "Feature",
        "items": "Texts",
        "graders": "People",
        "agreement": "The judge with people",
        "people_agreement": "People with each other",
        "bias": "Judge less people",
    }
    return headed(table, names)


def checked_by_people(validation: Validation) -> Point:
    """The validation in a line, for the first screen."""
    table = validation.features
    measured, texts = table.dropna(subset="agreement"), plural(table["items"].max(), "text")
    if measured.empty:
        return Point(False, f"People have graded {texts}.", "That is too little to measure agreement by.")
    low, high = measured["agreement"].min(), measured["agreement"].max()
    span = f"{low:z.2f}" if len(measured) == 1 else f"{low:z.2f} to {high:z.2f}"
    biased = list(table.loc[table["bias_lower"] * table["bias_upper"] > 0, "feature"])
    detail = f"The judge correlates {span} with them, where 1 is full agreement."
    detail += f" On {listed(biased)} it grades higher or lower than they do." if biased else ""
    return Point(low >= _AGREES and not biased, f"People have checked {texts}.", detail)
