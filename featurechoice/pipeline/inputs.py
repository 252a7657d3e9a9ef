"""What a fit is made from, and its way into and out of the run folder."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from featurechoice.data.codebook import Codebook, read_codebook
from featurechoice.data.items import read_items
from featurechoice.data.ratings import carry_ratings, read_ratings
from featurechoice.data.rationales import Rationale, phrase_counts, read_rationales
from featurechoice.data.tables import Source
from featurechoice.data.verdicts import build_verdicts, read_verdicts, write_verdicts
from featurechoice.errors import FeatureChoiceWarning, InputError
from featurechoice.inference.options import FitOptions
from featurechoice.runs import files
from featurechoice.runs.files import RunFile
from featurechoice.runs.folder import Folder
from featurechoice.runs.identity import removed_items
from featurechoice.runs.sources import update_table, withdraw

if TYPE_CHECKING:
    from featurechoice.analysis.result import Fit
    from featurechoice.inference.optimise.memory import Memory

_PHRASES_TO_NAME = 5


@dataclass(frozen=True)
class Inputs:
    """What a fit is made from."""

    verdicts: pd.DataFrame
    items: pd.DataFrame | None = None
    ratings: pd.DataFrame | None = None
    rationales: list[Rationale] | None = None
    codebook: Codebook | None = None

    def fit(self, options: FitOptions, start: "Fit | Memory | None" = None) -> "Fit":
        from featurechoice.analysis.fitting import fit_verdicts

        descriptions = self.codebook.descriptions if self.codebook else None
        return fit_verdicts(
            self.verdicts,
            options,
            items=self.items,
            ratings=self.ratings,
            descriptions=descriptions,
            start=start,
        )


def read_beside(
    items: Source | None, id_column: str | None, text_column: str | None, ratings: Source | None
) -> dict[RunFile, pd.DataFrame | None]:
    """The optional tables that go with verdicts or rationales, by their files in the run folder."""
    columns = {"id_column": id_column, "text_column": text_column}
    return {
        files.ITEMS: None if items is None else read_items(items, **columns, require_text=False),
        files.RATINGS: None if ratings is None else read_ratings(ratings),
    }


def write_beside(tables: Mapping[RunFile, pd.DataFrame | None], folder: Folder, keep: bool) -> None:
    """A table that is no longer given leaves the folder, unless it was edited or `keep` is set."""
    for file, table in tables.items():
        if table is not None:
            update_table(folder, file, table)
        elif not keep:
            withdraw(folder, file)


def read_inputs(folder: Folder) -> Inputs:
    """The folder's files as they are now. The verdicts are rebuilt, unless the user has edited them."""
    items = read_items(folder / files.ITEMS, require_text=False) if folder.has(files.ITEMS) else None
    ratings = read_ratings(folder / files.RATINGS) if folder.has(files.RATINGS) else None
    if not folder.has(files.RATIONALES):
        return _without_removed(folder, Inputs(read_verdicts(folder / files.VERDICTS), items, ratings))
    records = read_rationales(folder / files.RATIONALES)
    if not folder.has(files.CODEBOOK) and (phrase_counts(records) or not folder.settings.get("audit")):
        raise InputError(
            f"{folder.path} has no {files.CODEBOOK} yet. Run its command again to group the phrases."
        )
    codebook = read_codebook(folder / files.CODEBOOK) if folder.has(files.CODEBOOK) else Codebook.build([])
    if folder.edited(files.CODEBOOK):
        _warn_of_lost_phrases(folder, records, codebook)
    ratings = None if ratings is None else carry_ratings(ratings, codebook)
    verdicts = _verdicts(folder, build_verdicts(records, codebook))
    return _without_removed(folder, Inputs(verdicts, items, ratings, records, codebook))


def _without_removed(folder: Folder, inputs: Inputs) -> Inputs:
    """An item that the user took out of items.csv leaves the fit. Its answers stay in their files."""
    verdicts, ratings, records = inputs.verdicts, inputs.ratings, inputs.rationales
    named = {
        *verdicts["first"].unique(),
        *verdicts["second"].unique(),
        *([] if ratings is None else ratings["id"]),
    }
    if inputs.items is None or not (gone := removed_items(folder, inputs.items, named)):
        return inputs
    verdicts = verdicts[~verdicts[["first", "second"]].isin(gone).any(axis="columns")]
    if verdicts.empty:
        raise InputError(f"No comparison is left between the items of {folder / files.ITEMS}. Check its ids.")
    return Inputs(
        verdicts.reset_index(drop=True),
        inputs.items,
        None if ratings is None else ratings[~ratings["id"].isin(gone)].reset_index(drop=True),
        records and [record for record in records if not {record.first, record.second} & gone],
        inputs.codebook,
    )


def _warn_of_lost_phrases(folder: Folder, records: Sequence[Rationale], codebook: Codebook) -> None:
    counts = phrase_counts(records)
    if lost := [phrase for phrase, _ in counts.most_common() if phrase not in codebook]:
        named = ", ".join(map(repr, lost[:_PHRASES_TO_NAME])) + ", ..." * (len(lost) > _PHRASES_TO_NAME)
        warnings.warn(
            f"{folder / files.CODEBOOK} lacks {len(lost)} of the judge's phrases, so "
            f"{sum(counts[phrase] for phrase in lost)} of {counts.total()} mentions do not count: {named}. "
            "If a spreadsheet changed them, put them back. To leave one out without this warning, keep its "
            "row and empty its feature.",
            FeatureChoiceWarning,
            stacklevel=2,
        )


def _verdicts(folder: Folder, built: pd.DataFrame) -> pd.DataFrame:
    path = folder / files.VERDICTS
    if folder.edited(files.VERDICTS) and not (theirs := read_verdicts(path)).equals(read_verdicts(built)):
        warnings.warn(
            f"{path} was edited, so it is fitted as it stands, and later changes to the rationales or the "
            "codebook do not count. Delete it to have it built from them again.",
            FeatureChoiceWarning,
            stacklevel=2,
        )
        return theirs
    with folder.writing(reclaims=[files.VERDICTS]) as staging:  # Merely saved again, it is still the run's.
        write_verdicts(built, staging / files.VERDICTS)
    return built
