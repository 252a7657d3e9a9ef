"""The judge's answers: for each comparison, what differed and which item had more of it."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from featurechoice.data.cells import NO_VALUE, cell_text, fold_case, is_marker
from featurechoice.data.disk import PathLike, write_json_lines
from featurechoice.data.limits import MAX_COMPARISONS, check_limit
from featurechoice.data.names import PAIR_COLUMNS
from featurechoice.data.tables import JSON_SUFFIXES, Source, json_records, read_table
from featurechoice.errors import InputError


def _label(value: Any) -> Any:
    return value if isinstance(value, list | dict) else cell_text(value).strip()


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _list(value: Any) -> Any:
    """A table holds a list as JSON text (CSV) or as an array (Parquet)."""
    if isinstance(value, str):
        try:
            return json.loads(value)
        except json.JSONDecodeError:
            raise ValueError("should be a JSON list; free text belongs under 'reason'") from None
    return value.tolist() if isinstance(value, np.ndarray) else value


def _is_missing(key: str, value: Any) -> bool:
    """An id is never taken for a marker. A key of the user's own keeps what it says."""
    if isinstance(value, list | tuple | dict | np.ndarray):
        return False
    text = cell_text(value)
    if key in ("overall", "winner", "mode", "differences", "stated", "asked", "excluded"):
        return text.strip().lower() in NO_VALUE
    return is_marker(text) if key in ("pair", "judge", "round", "reason") else not text.strip()


Label = Annotated[str, BeforeValidator(_label)]
Names = Annotated[list[str], BeforeValidator(_list)]
Mode = Literal["open", "second_look", "asked"]


class NamedDifference(BaseModel):
    """One thing that differs. `feature` is the judge's own phrase, or in mode "asked" a feature's name.

    `quoted` names the text in which `evidence` was found word for word. Without it, that is only a remark.
    """

    feature: Label
    winner: Annotated[Literal["first", "second"], BeforeValidator(_word)]
    evidence: Label | None = None
    quoted: Literal["first", "second"] | None = None


class Rationale(BaseModel):
    """One comparison. Other keys are kept, and those that start with `x_` become covariates.

    `differences` is None where the judge's `reason` has not been read yet, or where there was no answer; such
    a comparison is missing. An empty list means that the judge found no difference. Where an audit had the
    pair described blind, `differences` is that description, and `stated` holds the judge's own.
    """

    model_config = ConfigDict(extra="allow")

    pair: Label | None = None
    first: Label
    second: Label
    judge: Label | None = None
    overall: Annotated[Literal["first", "second", "tie"], BeforeValidator(_word)] | None = None
    differences: Annotated[list[NamedDifference], BeforeValidator(_list)] | None = None
    stated: Annotated[list[NamedDifference], BeforeValidator(_list)] | None = None
    reason: Label | None = None
    round: Label | None = None
    mode: Annotated[Mode, BeforeValidator(_word)] = "open"
    asked: Names | None = None
    excluded: Names | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_log(cls, record: Any) -> Any:
        if not isinstance(record, Mapping):
            return record
        known = {*cls.model_fields, "winner"}
        fields = {
            _word(key) if _word(key) in known else key: cell_text(value) if isinstance(value, str) else value
            for key, value in record.items()
            if not _is_missing(_word(key), value)
        }
        if "winner" in fields and "overall" not in fields:
            fields["overall"] = fields.pop("winner")
        if "asked" in fields:
            fields.setdefault("mode", "asked")
        return fields

    @model_validator(mode="after")
    def _is_a_comparison(self) -> Self:
        if self.first == self.second:
            raise ValueError(f"item {self.first!r} is compared with itself; correct or remove the row")
        if self.mode == "asked" and not self.asked:
            raise ValueError("mode 'asked' needs the list of features 'asked'")
        return self


RationaleSource: TypeAlias = Source | Iterable[Rationale | Mapping[str, Any]]


def read_rationales(source: RationaleSource) -> list[Rationale]:
    """Read JSON Lines, any table with the same columns, or records already in memory."""
    name = str(source) if isinstance(source, str | os.PathLike) else "the rationales"
    return validated(_rows(source), name)


def validated(rows: Iterable[tuple[int, Any]], name: str) -> list[Rationale]:
    """Numbered rows as records, or an error that names the first bad one."""
    records: list[Rationale] = []
    for row, record in rows:
        try:
            records.append(Rationale.model_validate(record))
        except ValidationError as error:
            raise InputError(f"{name}, row {row}: {_problem(error)}.") from None
    if not records:
        raise InputError(f"{name} holds no comparisons.")
    return records


def write_rationales(records: Iterable[Rationale], path: PathLike) -> None:
    write_json_lines((record.model_dump(exclude_defaults=True) for record in records), path)


def phrase_counts(records: Sequence[Rationale]) -> Counter[str]:
    """How often the judge used each of its own phrases, in the form in which the codebook lists them."""
    free = (record for record in records if record.mode != "asked")
    lists = (found or () for record in free for found in (record.differences, record.stated))
    counts = Counter(fold_case(difference.feature) for found in lists for difference in found)
    del counts[""]
    return counts


def _rows(source: RationaleSource) -> Iterator[tuple[int, Any]]:
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in JSON_SUFFIXES:
        return json_records(Path(source))
    if isinstance(source, str | Path | pd.DataFrame):
        table = read_table(source, PAIR_COLUMNS, what="the rationales")
        check_limit(len(table), MAX_COMPARISONS, f"Comparisons in {table.attrs['source']}", "Use a sample.")
        return zip(table.index, table.to_dict("records"), strict=True)
    return enumerate(source, 1)  # type: ignore[arg-type]


def _problem(error: ValidationError) -> str:
    detail = error.errors()[0]
    field = ".".join(map(str, detail["loc"]))
    message = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if detail["type"] == "missing":
        return f"{field!r} is missing or empty"
    if not field:
        return message
    field = "'overall' (or 'winner')" if field == "overall" else repr(field)
    return f"{field} is {detail['input']!r:.60}, but {message}"
