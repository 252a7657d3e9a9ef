"""Column names that a feature cannot have."""

from featurechoice.data.cells import fold_case

PAIR_COLUMNS = ("first", "second")
LABEL_COLUMNS = ("pair", "judge", "overall", "round", "mode")
COVARIATE_PREFIX = "x_"
RATER, OVERALL = "rater", "overall"
_RESERVED = {*PAIR_COLUMNS, *LABEL_COLUMNS, "id", "item", RATER}


def feature_name(name: str) -> str:
    """The name under which a feature can be a column of the verdicts, the ratings and the scores."""
    name = " ".join(name.split())
    if fold_case(name) in _RESERVED:
        return f"{name} (feature)"
    return f"(feature) {name}" if name.lower().startswith(COVARIATE_PREFIX) else name
