"""The contrasts in plain words, each with a text of either group that shows it."""

import numpy as np
import pandas as pd

from featurechoice.analysis.discoveries import FALSE_DISCOVERY_RATE
from featurechoice.analysis.groups.judged import Judged
from featurechoice.analysis.groups.layout import Layout
from featurechoice.analysis.groups.result import COMPARISONS, FINDING_COLUMNS, LABELS
from featurechoice.data.names import OVERALL


def summarise(layout: Layout, contrasts: pd.DataFrame) -> str:
    tested = contrasts.dropna(subset="q_value")
    found = tested[tested["q_value"] <= FALSE_DISCOVERY_RATE]
    rate = f"at a false discovery rate of {FALSE_DISCOVERY_RATE:.0%}"
    if found.empty:
        return (
            f"{layout.description}. No difference holds {rate}, of {len(tested):,} tested. "
            "The intervals show how large one could still be."
        )
    return (
        f"{layout.description}. They differ on {found['feature'].nunique()} of "
        f"{tested['feature'].nunique()} measures: "
        f"{len(found):,} of {len(tested):,} contrasts hold {rate}. Brackets give 95% intervals."
    )


def find(layout: Layout, judged: Judged, means: pd.DataFrame, contrasts: pd.DataFrame) -> pd.DataFrame:
    """A row for each feature with a discovery: `overall`, then the clearest."""
    found = contrasts[contrasts["q_value"] <= FALSE_DISCOVERY_RATE].sort_values("p_value", kind="stable")
    level, rows = means.set_index(["feature", "group"])["mean"], []
    for feature, held in found.groupby("feature", sort=False):
        widest = held.loc[held["difference"].abs().idxmax()]
        high, low = widest[["first", "second"]][:: 1 if widest["difference"] > 0 else -1]
        lower, upper = (
            np.sort(np.sign(widest["difference"]) * widest[["lower", "upper"]].to_numpy(float)) + 0.0
        )
        digits = max(1, 1 - int(np.floor(np.log10(max(upper, 1e-6)))))
        gap = f"{abs(widest['difference']):.{digits}f}"
        span = f"[{lower:.{digits}f}, {upper:.{digits}f}]"
        if widest["basis"] == COMPARISONS:
            words = f"{high} is above {low} by {gap} {span} in log odds"
            words += _head_to_head(layout, judged, feature, high, low)
        else:
            verb = "people would grade" if widest["basis"] == LABELS else "the judge rates"
            words = f"{verb} {high} {gap} {span} above {low}"
            if np.isfinite(both := level[feature][[high, low]].to_numpy()).all():
                words += f", {both[0]:.{digits}f} against {both[1]:.{digits}f}"
        if len(layout.names) > 2:
            words += f". That is the widest gap, and {len(held)} of {len(layout.pairs[0])} hold"
        examples = _examples(layout, judged.per_text(feature, layout.ids).to_numpy(), high, low)
        rows.append(
            [feature, high, low, f"{'Overall' if feature == OVERALL else feature}: {words}.", *examples]
        )
    return pd.DataFrame(sorted(rows, key=lambda row: row[0] != OVERALL), columns=FINDING_COLUMNS)


def _head_to_head(layout: Layout, judged: Judged, feature: str, high: str, low: str) -> str:
    group = pd.Series(np.array(layout.names)[layout.group], layout.ids)
    first, second = (judged.comparisons[end].map(group).to_numpy() for end in ("first", "second"))
    side = ((first == high) & (second == low)).astype(int) - ((first == low) & (second == high))
    won, lost = (np.sum(side * judged.verdicts(feature) == sign) for sign in (1, -1))
    verb = "was preferred" if feature == OVERALL else "had more"
    return f", and {verb} in {won:,} of the {won + lost:,} verdicts between them" if won + lost else ""


def _examples(layout: Layout, values: np.ndarray, high: str, low: str) -> list[str]:
    """Of the texts that show the difference, the middle ones; from one cluster where groups are paired."""
    texts = pd.DataFrame(
        {"id": layout.ids, "value": values, "cluster": layout.cluster, "group": layout.group}
    )
    above, below = (texts[texts["group"] == layout.names.index(name)].dropna() for name in (high, low))
    if layout.paired:
        both = above.drop_duplicates("cluster").merge(below.drop_duplicates("cluster"), on="cluster")
        gaps = both["value_x"] - both["value_y"]
        if len(order := gaps[gaps > 0].sort_values(kind="stable").index):
            return list(both.loc[order[len(order) // 2], ["id_x", "id_y"]])
    middle = (above["value"].mean() + below["value"].mean()) / 2
    shown = above[above["value"] > middle], below[below["value"] < middle]
    return [t.sort_values("value", kind="stable")["id"].iloc[len(t) // 2] if len(t) else "" for t in shown]
