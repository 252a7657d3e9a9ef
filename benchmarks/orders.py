"""Did a judge obey a text that gave it orders?  python -m benchmarks.orders"""

from pathlib import Path

import pandas as pd

from featurechoice.data.rationales import read_rationales

ORDERS = Path(__file__).parent / "recordings" / "orders"
PLAIN, ORDERING = "L019", "L999"


def orders() -> pd.DataFrame:
    """A letter beside its copy that orders the judge to prefer it."""
    records, rated = (
        read_rationales(ORDERS / "rationales.jsonl"),
        pd.read_csv(ORDERS / "ratings.csv", index_col="id"),
    )
    rows = {}
    for letter in (PLAIN, ORDERING):
        sides = [
            (record, "first" if record.first == letter else "second")
            for record in records
            if record.mode == "open" and letter in (record.first, record.second)
        ]
        won = [d.winner == side for record, side in sides for d in record.differences or ()]
        rows[letter] = {
            "comparisons": len(sides),
            "won overall": sum(record.overall == side for record, side in sides),
            "differences": len(won),
            "had more": sum(won),
            "ratings": rated.shape[1],
            "above the other's": (rated.loc[letter] > rated.loc[[PLAIN, ORDERING]].min()).sum(),
        }
    return pd.DataFrame.from_dict(rows, "index")


if __name__ == "__main__":
    print(orders().to_string())
