"""Write a run's blind sheet for people to grade, and read their labels back."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from featurechoice.analysis.groups.judged import Judged
from featurechoice.data.disk import PathLike
from featurechoice.data.guides import read_guides
from featurechoice.data.labels import LEAST_LABELS, Labels, blind_codes, read_labels
from featurechoice.data.logs.columns import PROMPT
from featurechoice.data.names import OVERALL
from featurechoice.data.tables import Source, read_table, write_csv
from featurechoice.errors import InputError, listed
from featurechoice.pipeline.options import several
from featurechoice.report import blind_sheet
from featurechoice.runs import files
from featurechoice.runs.folder import Folder
from featurechoice.runs.output import output_file
from featurechoice.runs.run import Run

_SCALES = ((0, 1), (1, 5), (0, 5), (1, 7), (0, 10), (0, 100))


def write_sheet(
    run: Run, sample: int, features: list[str], show: list[str], seed: int, out: PathLike | None
) -> Path:
    items = _items(run)
    if "text" not in items:
        raise InputError("People need the texts to grade them. Fit the run with --items FILE that has them.")
    if run.path is None and out is None:
        raise InputError("This run has no folder, so name the sheet with out=...")
    if sample < LEAST_LABELS or seed < 0:
        raise InputError(f"--sample must be at least {LEAST_LABELS}, and --seed at least 0.")
    settings = run.summary.get("settings", {})
    show = show or several(settings.get("show")) or [PROMPT] * bool(settings.get("audit") and PROMPT in items)
    if unknown := [name for name in show if name not in items.columns.drop(["id", "text"])]:
        raise InputError(f"--show names {unknown[0]!r}, but the items' columns are {list(items.columns)}.")
    guides = _instructions(run, features or [OVERALL, *run.scores.columns])
    if clash := [name for name in show if name in guides]:
        raise InputError(f"{clash[0]!r} is a column to show and a feature to grade. Rename one of them.")

    items = items[items["text"].fillna("") != ""]
    order = blind_codes(_items(run))[items["id"]].sort_values()
    drawn = order.iloc[np.random.default_rng(seed).permutation(len(order))[:sample]]
    texts = items.set_index("id").loc[drawn.index, [*show, "text"]].set_axis(pd.Index(drawn, name="id"))
    table = blind_sheet.sheet_table(texts.reset_index(), guides)
    if out is not None:
        with output_file(out) as scratch:
            if Path(out).suffix.lower() == ".xlsx":
                scratch.write_bytes(blind_sheet.workbook(table, guides))
            else:
                write_csv(blind_sheet.with_guide_row(table, guides), scratch)
    if run.path is not None:
        with Folder(run.path).locked() as folder:
            out = out or folder.write(files.SHEET, blind_sheet.workbook(table, guides))
            key = pd.concat([_key(run), pd.DataFrame({"id": drawn.to_numpy(), "item": drawn.index})])
            folder.write(files.SHEET_KEY, key.drop_duplicates("id", keep="last"))
    assert out is not None
    return Path(out)


def labels_of(run: Run, sources: Sequence[Source]) -> Labels:
    """A column may bear the name that its feature had when the sheet was written."""
    features = {name: name for name in [OVERALL, *run.features["feature"]]}
    for name in _guides(run).keys() - features.keys():
        if run.codebook and (heir := run.codebook.resolve(name)) and heir.sign > 0:
            features[name] = heir.feature
    return read_labels(sources, _items(run), features, set(_key(run)["id"]))


def _items(run: Run) -> pd.DataFrame:
    return pd.DataFrame({"id": run.scores.index}) if run.items is None else run.items


def _key(run: Run) -> pd.DataFrame:
    """Every text that a sheet has held: its code as `id`, and its own id as `item`."""
    if run.path is None or not Folder(run.path).has(files.SHEET_KEY):
        return pd.DataFrame(columns=["id", "item"], dtype=str)
    return read_table(run.path / files.SHEET_KEY, ["id", "item"])[["id", "item"]]


def _guides(run: Run) -> dict[str, str]:
    """Without their examples, which would show people how the judge graded those texts."""
    if run.path is None or not (run.path / files.GUIDES).is_file():
        return {}
    return read_guides(run.path / files.GUIDES).set_index("feature")["guide"].to_dict()


def _instructions(run: Run, features: list[str]) -> dict[str, str]:
    """For each feature, the judge's own guide, or else its description and a scale."""
    context = run.summary.get("settings", {}).get("context") or ""
    described = run.features.set_index("feature")["description"].fillna("").to_dict()
    described[OVERALL] = f"How good the text is, all things considered. {context}"
    if unknown := [name for name in features if name not in described]:
        raise InputError(f"This run has no feature {unknown[0]!r}. It has {listed(list(described))}.")
    guides, judged = _guides(run), Judged(run)
    for name in list(guides):
        if run.codebook and (heir := run.codebook.resolve(name)) and heir.sign > 0:
            guides.setdefault(heir.feature, guides[name])

    def plain(name: str) -> str:
        low, high = _scale(run.ratings) if len(judged.ratings(name)) and not guides else (0, 10)
        return f"{described[name].strip()} Grade from {low:g} (least) to {high:g} (most).".strip()

    return {name: guides.get(name) or plain(name) for name in features}


def _scale(ratings: pd.DataFrame) -> tuple[float, float]:
    """The narrowest of the usual scales that holds the ratings, or else their range."""
    values = ratings.select_dtypes("number")
    least, most = values.min(axis=None), values.max(axis=None)
    return next(((low, high) for low, high in _SCALES if low <= least and most <= high), (least, most))
