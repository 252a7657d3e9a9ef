"""The texts to be scored, with any columns of the user's own."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from featurechoice.data.cells import (
    are_markers,
    clean_texts,
    ids,
    numbers_or_text,
    refuse_rows,
    refuse_spoiled_numbers,
)
from featurechoice.data.documents import DOCUMENT_SUFFIXES, read_documents
from featurechoice.data.limits import MAX_TEXT_CHARACTERS, MAX_TEXTS, check_limit
from featurechoice.data.surveys import name_doubtful_header, without_extra_headers
from featurechoice.data.tables import Source, read_table
from featurechoice.errors import FeatureChoiceWarning, InputError


def read_items(
    source: Source, *, id_column: str | None = None, text_column: str | None = None, require_text: bool = True
) -> pd.DataFrame:
    """Items as `id`, `text`, then the other columns, which are numeric where they hold numbers.

    Without an id column the items are numbered from 1, and `attrs["numbered"]` is true. With
    `require_text=False` the table may hold only ids and covariates, and the result then has no `text` column.
    A list or a Series is taken for the texts, and a folder gives an item per document.
    """
    if isinstance(source, list | tuple | pd.Series):
        source = pd.DataFrame({"text": pd.Series(source, dtype=object)}, dtype=object)
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_dir() or path.suffix.lower() in DOCUMENT_SUFFIXES:
            items = read_documents(path)
            _warn_of_twins(items)
            return items
    id_name, text_name = id_column or "id", text_column or "text"
    required = [id_name] if id_column or not (require_text or text_column) else []
    required += [text_name] if require_text or text_column else []
    cure = "Name the right one with --text-column or --id-column (text_column= or id_column= in Python)."
    table = read_table(source, required, [id_name, text_name], what="the items", cure=cure)
    table = without_extra_headers(table, id_name)
    if not len(table):
        raise InputError(f"{table.attrs['source']} holds no items.")
    check_limit(len(table), MAX_TEXTS, f"Items in {table.attrs['source']}", "Score them in parts.")
    name_doubtful_header(table, id_name, text_name)
    columns = {}
    if id_name in table:
        columns["id"] = ids(table, id_name, unique=True)
    else:
        columns["id"] = pd.Series(range(1, len(table) + 1), index=table.index).astype(str)
    if text_name in table:
        columns["text"] = _texts(table, text_name, require_text)
    for name in table.columns.drop([id_name, text_name], errors="ignore"):
        try:
            refuse_spoiled_numbers(table, name)
        except InputError as error:  # The column may never be used, so it is no reason to stop.
            warnings.warn(f"{error} Until then the column is text.", FeatureChoiceWarning, stacklevel=2)
        columns[f"{name}_original" if name in ("id", "text") else name] = numbers_or_text(table, name)
    items = pd.DataFrame(columns, copy=False).reset_index(drop=True)
    items.attrs["numbered"] = id_name not in table
    if require_text:
        _warn_of_twins(items)
    return items


def _texts(table: pd.DataFrame, column: str, required: bool) -> pd.Series:
    if table[column].dtype == object:
        nested = [isinstance(cell, list | dict | np.ndarray) for cell in table[column]]
        refuse_rows(table, nested, column, "is a list or an object. Join it into one text.")
    texts = clean_texts(table[column])
    too_long = f"is past the limit of {MAX_TEXT_CHARACTERS:,} characters. Shorten or split the text."
    refuse_rows(table, texts.str.len() > MAX_TEXT_CHARACTERS, column, too_long)
    if required:
        refuse_rows(table, are_markers(texts), column, "is no text to judge. Fill it in or remove the row.")
    return texts


def _warn_of_twins(items: pd.DataFrame) -> None:
    hashes = pd.Series([hash(text) for text in items["text"]])  # Comparing the texts would copy them all.
    suspects = items[hashes.duplicated(keep=False)]
    copies = suspects[suspects["text"].duplicated()]
    if len(copies):
        original = items.loc[items["text"] == copies["text"].iloc[0], "id"].iloc[0]
        warnings.warn(
            f"Items {original!r} and {copies['id'].iloc[0]!r} have the same text (repeated texts in all: "
            f"{len(copies)}). Each is scored as an item of its own; remove the copies if that is not meant.",
            FeatureChoiceWarning,
            stacklevel=3,
        )
