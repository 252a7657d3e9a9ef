"""The texts to be scored, with any columns of the user's own."""

import warnings
from pathlib import Path

import pandas as pd

from featurechoice.data.cells import (
    as_text,
    ids,
    is_blank,
    numbers_or_text,
    refuse_rows,
    refuse_spoiled_numbers,
)
from featurechoice.data.folder import read_text
from featurechoice.data.limits import MAX_ITEMS, MAX_TEXT_CHARACTERS, check_limit
from featurechoice.data.tables import Source, read_table
from featurechoice.errors import FeatureChoiceWarning, InputError

TEXT_SUFFIXES = (".txt", ".md", ".text", "")


def read_items(
    source: Source, *, id_column: str | None = None, text_column: str | None = None, require_text: bool = True
) -> pd.DataFrame:
    """Items as `id`, `text`, then the other columns, which are numeric where they hold numbers.

    Without an id column the items are numbered from 1, and `attrs["numbered"]` is true. With
    `require_text=False` the table may hold only ids and covariates, and the result then has no `text` column.
    A list or a Series is taken for the texts.
    """
    if isinstance(source, list | tuple | pd.Series):
        source = pd.DataFrame({"text": source})
    if isinstance(source, str | Path) and Path(source).is_dir():
        return _from_folder(Path(source))
    id_name, text_name = id_column or "id", text_column or "text"
    required = [id_name] if id_column or not (require_text or text_column) else []
    required += [text_name] if require_text or text_column else []
    cure = "Name the right one with --text-column or --id-column (text_column= or id_column= in Python)."
    table = read_table(source, required, [id_name, text_name], what="the items", cure=cure)
    _check_count(len(table), table.attrs["source"])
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
    items = pd.DataFrame(columns).reset_index(drop=True)
    items.attrs["numbered"] = id_name not in table
    if require_text:
        _warn_of_twins(items)
    return items


def clean_texts(cells: pd.Series) -> pd.Series:
    """Texts in the one form that is judged, so that saving a file another way changes no request."""
    return as_text(cells).str.replace("\0", "").str.replace(r"\r\n?", "\n", regex=True).str.strip()


def _check_count(count: int, source: str) -> None:
    if not count:
        raise InputError(f"{source} holds no items.")
    check_limit(count, MAX_ITEMS, f"Items in {source}", "Discover on a sample and score the rest in parts.")


def _texts(table: pd.DataFrame, column: str, required: bool) -> pd.Series:
    nested = [isinstance(cell, list | dict) for cell in table[column]]
    refuse_rows(table, nested, column, "is a list or an object. Join it into one text.")
    texts = clean_texts(table[column])
    too_long = f"is past the limit of {MAX_TEXT_CHARACTERS:,} characters. Shorten or split the text."
    refuse_rows(table, texts.str.len() > MAX_TEXT_CHARACTERS, column, too_long)
    if required:
        refuse_rows(table, is_blank(texts), column, "cannot be judged. Fill it in or remove the row.")
    return texts


def _from_folder(folder: Path) -> pd.DataFrame:
    """One item per text file, named after it."""
    visible = [path for path in sorted(folder.iterdir()) if path.is_file() and path.name[0] not in ".~"]
    files = [path for path in visible if path.suffix.lower() in TEXT_SUFFIXES]
    if not files:
        raise InputError(f"{folder} holds no .txt or .md files.")
    _check_count(len(files), str(folder))
    if others := sorted(set(visible) - set(files)):
        message = (
            f"{folder}: left out {len(others)} files that are not .txt or .md, such as {others[0].name}."
        )
        warnings.warn(message, FeatureChoiceWarning, stacklevel=3)
    texts: dict[str, str] = {}
    for path in files:
        if path.stem in texts:
            raise InputError(f"{path}: another file also gives the id {path.stem!r}. Rename one.")
        texts[path.stem] = text = read_text(path).strip()
        check_limit(len(text), MAX_TEXT_CHARACTERS, f"Characters in {path}", "Shorten or split the text.")
        if not text:
            raise InputError(f"{path} is empty, so it cannot be judged. Fill it in or remove it.")
    items = pd.DataFrame({"id": list(texts), "text": clean_texts(pd.Series(list(texts.values())))})
    _warn_of_twins(items)
    return items


def _warn_of_twins(items: pd.DataFrame) -> None:
    copies = items[items["text"].duplicated()]
    if len(copies):
        original = items.loc[items["text"] == copies["text"].iloc[0], "id"].iloc[0]
        warnings.warn(
            f"Items {original!r} and {copies['id'].iloc[0]!r} have the same text (repeated texts in all: "
            f"{len(copies)}). Each is scored as an item of its own; remove the copies if that is not meant.",
            FeatureChoiceWarning,
            stacklevel=3,
        )
