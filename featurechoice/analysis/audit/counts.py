"""What a log says by plain counting, with no model."""

import numpy as np
import pandas as pd

from featurechoice.analysis.overall.evidence import prompt_codes
from featurechoice.data.logs.columns import ORDER_KNOWN, SYSTEM
from featurechoice.data.verdicts import CHOICES
from featurechoice.inference.design.formulas import LOG_LENGTH
from featurechoice.inference.posterior import Z95


def decision_shares(table: pd.DataFrame, about_items: pd.DataFrame) -> dict[str, float]:
    choice, prompts = table["overall"].map(CHOICES), prompt_codes(table, about_items)
    ordered = table.get(ORDER_KNOWN, pd.Series(1, table.index)) != 0
    length = about_items.get(LOG_LENGTH, pd.Series(dtype=float))
    longer = np.sign(table["first"].map(length) - table["second"].map(length)) * choice
    return {
        "decisions": int(np.count_nonzero(choice)),
        "ties": int(np.sum(choice == 0)),
        "prompts": np.nan if prompts is None else len(set(prompts)),
        "first_share": (choice[ordered & (choice != 0)] > 0).mean(),
        "longer_share": (longer[longer.abs() == 1] > 0).mean(),
        **_swaps(table[ordered].assign(overall=choice[ordered])),
    }


def mention_shares(table: pd.DataFrame, stated: pd.DataFrame) -> pd.DataFrame:
    """`stated` holds the judge's own verdicts, in the rows of `table`. A flaw counts as its absence."""
    choice = table["overall"].map(CHOICES).replace(0, np.nan)
    favour, said = (cells[stated.columns].mul(choice, axis=0) for cells in (table, stated))
    differs = (favour.abs() == 1).sum()
    praised = (said * np.sign(said.sum()).replace(0, 1) > 0).sum()
    return pd.DataFrame(
        {"mentioned": praised / said.count(), "differs": differs, "more_wins": (favour > 0).sum() / differs}
    )


def win_rates(table: pd.DataFrame, about_items: pd.DataFrame) -> pd.DataFrame:
    """Win rates against other systems, a tie counting half, with Wilson intervals clustered by prompt."""
    prompts, choice = prompt_codes(table, about_items), table["overall"].map(CHOICES)
    pairs = np.sort(table[["first", "second"]].to_numpy(object), axis=1)
    cluster = pd.MultiIndex.from_arrays(pairs.T).factorize()[0] if prompts is None else prompts
    first, second = (table[side].map(about_items[SYSTEM]) for side in ("first", "second"))
    games = pd.concat(
        pd.DataFrame({SYSTEM: system, "cluster": cluster, "won": (1 + sign * choice) / 2})[first != second]
        for system, sign in ((first, 1), (second, -1))
    )
    by_system = games.groupby(SYSTEM)["won"]
    rate, count = by_system.mean(), by_system.size()
    errors = (games["won"] - games[SYSTEM].map(rate)).groupby([games[SYSTEM], games["cluster"]]).sum()
    variance, clusters = (errors**2).groupby(SYSTEM).sum() / count**2, errors.groupby(SYSTEM).size()
    worth = (rate * (1 - rate) / variance).where(variance > 0, clusters).clip(upper=count)
    pull = Z95**2 / worth
    middle, reach = rate + pull / 2, np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    bounds = {"win_lower": (middle - reach) / (1 + pull), "win_upper": (middle + reach) / (1 + pull)}
    return pd.DataFrame({"comparisons": count, "win_rate": rate, **bounds})


def _swaps(table: pd.DataFrame) -> dict[str, float]:
    """Among pairs that one judge saw in both orders, how often the same item won, or both were ties."""
    keys = ["first", "second", *table.columns.intersection(["judge"])]
    once = table[[*keys, "overall"]].drop_duplicates(keys)
    both = once.merge(once.rename(columns={"first": "second", "second": "first"}), on=keys)
    return {
        "swapped_pairs": len(both) // 2,
        "swap_consistency": (both["overall_x"] == -both["overall_y"]).mean(),
    }
