"""Tables as spreadsheets, survey tools and other programs export them."""

import datetime
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featurechoice.data import delimited
from featurechoice.data.items import read_items
from featurechoice.data.ratings import read_ratings
from featurechoice.data.rationales import read_rationales
from featurechoice.data.tables import read_table, write_csv
from featurechoice.data.verdicts import read_verdicts
from featurechoice.errors import FeatureChoiceWarning, InputError

SPEECHES = [
    "Plain one.",
    '"We will not yield, she began.',
    "A third speech.",
    "A fourth.",
    'And that was it," he said.',
    "Sixth.",
    "Seventh.",
    '"Quoted" start.',
]
CLOSED_AT_THE_END = [*SPEECHES[:4], 'And that was it."', *SPEECHES[5:7]]
NAMES = ["Ann", "Bo Li", "Cy", "Di", "Ed", "Flo", "Gus", "Hal"]


def saved(folder, name, lines, newline="\n"):
    (folder / name).write_bytes((newline.join(lines) + newline).encode())
    return folder / name


def joined(separator, texts, ids=range(1, 9), order=1):
    rows = [("id", "text"), *zip(map(str, ids), texts, strict=False)]
    return [separator.join(row[::order]) for row in rows]


@pytest.mark.parametrize("texts", [SPEECHES, CLOSED_AT_THE_END, SPEECHES[:3], SPEECHES[5:]])
def test_quotation_marks_in_a_tsv_are_part_of_its_texts(tmp_path, texts):
    assert read_items(saved(tmp_path, "a.tsv", joined("\t", texts)))["text"].tolist() == texts


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "lines",
    [
        joined(",", SPEECHES),
        joined(";", SPEECHES),
        joined(",", CLOSED_AT_THE_END),
        joined(",", CLOSED_AT_THE_END, NAMES),
        joined(";", CLOSED_AT_THE_END, order=-1),
        joined(",", ['"Two\nlines"', '"Quoted" start.']),
        ["text", *SPEECHES],
    ],
)
def test_a_quote_that_would_swallow_rows_or_vanish_is_named(tmp_path, lines, newline):
    with pytest.raises(InputError, match=r"row 3 .* quote"):
        read_items(saved(tmp_path, "a.csv", lines, newline))


@pytest.mark.parametrize("separator", ",;\t")
def test_texts_of_several_lines_are_not_taken_for_rows(tmp_path, separator):
    texts = ["Dear Sir,\nWell, no", "Steps:\n2, mix\n3, bake", 'One "two"\n\tIndented', "Hi\nBye; Tom"]
    for ids in (NAMES[:4], list("1234")):
        items = pd.DataFrame({"id": ids, "text": texts})
        items.to_csv(tmp_path / "a.csv", sep=separator, index=False)
        pd.testing.assert_frame_equal(read_items(tmp_path / "a.csv"), items)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text('12a,"\n é', min_size=1, max_size=12), min_size=1, max_size=4))
def test_a_written_table_is_never_taken_for_a_faulty_one(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_csv(pd.DataFrame({"id": range(len(texts)), "text": texts}), path)
    assert read_table(path, ["id"])["text"].tolist() == texts
    assert path.read_bytes().startswith(b"\xef\xbb\xbf") == ("é" in "".join(texts))


@pytest.mark.parametrize("last", ["Yes, no, maybe", '"Yes, no, maybe"'])
def test_a_lone_column_keeps_its_commas(tmp_path, last):
    path = saved(tmp_path, "a.csv", ["text", "Hallo, Welt", '"Eins; zwei"', "Drei", last], "\r\n")
    assert read_items(path)["text"].tolist() == ["Hallo, Welt", "Eins; zwei", "Drei", "Yes, no, maybe"]


def test_a_file_that_is_read_in_parts_loses_no_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_PART_BYTES", 20)
    lines = joined(",", [f"Text {n}" for n in range(40)], range(40))
    assert read_table(saved(tmp_path, "a.csv", lines), ["id"]).loc[41].tolist() == ["39", "Text 39"]
    for row in range(25, 31):
        with pytest.raises(InputError, match=f"row {row + 1}"):
            read_items(saved(tmp_path, "a.csv", [*lines[:row], "x,One, two, three", *lines[row:]]))


ANSWERS = [f"R_{n},{n}0,Answer {n}" for n in range(1, 6)]


@pytest.mark.parametrize(
    "extra",
    [
        ["Response ID,Duration (in seconds),What did you think?"],
        ["Respondent,Time,What did you think?", ",".join(['"{""ImportId"":""QID1""}"'] * 3)],
        [",,Open-Ended Response"],
    ],
)
def test_a_surveys_further_header_rows_are_skipped(tmp_path, extra):
    header, names = "ResponseId,Duration,Q1", {"id_column": "ResponseId", "text_column": "Q1"}
    clean = read_items(saved(tmp_path, "clean.csv", [header, *ANSWERS]), **names)
    path = saved(tmp_path, "a.csv", [header, *extra, *ANSWERS])
    for source in (path, pd.read_csv(path)):
        with pytest.warns(FeatureChoiceWarning, match="skipped row"):
            pd.testing.assert_frame_equal(read_items(source, **names), clean, check_dtype=False)


@pytest.mark.parametrize(
    "lines",
    [
        ["id,text", "Participant number,Your essay", *(f"p{n},Essay {n}" for n in range(5))],
        ["text", "What did you think?", *(f"Answer {n}" for n in range(5))],
    ],
)
def test_a_row_that_may_be_more_of_the_header_is_named(tmp_path, lines):
    with pytest.warns(FeatureChoiceWarning, match=r"row 2: .* more of the header"):
        assert len(read_items(saved(tmp_path, "a.csv", lines))) == 6


def test_a_workbooks_cells_are_read_as_it_shows_them(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "text", "share", "day"])
    for number, shown_as in [(7, "000"), (1234, "000"), (512, r'"L"00\-00'), (8, "General")]:
        book.active.append([number, f"Dear_x000D_\n{number}", 0.256, datetime.date(2024, 1, 5)])
        book.active.cell(book.active.max_row, 1).number_format = shown_as
        book.active.cell(book.active.max_row, 3).number_format = "0%"
    book.copy_worksheet(book.active).sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    items = read_items(tmp_path / "a.xlsx")
    assert items["id"].tolist() == ["007", "1234", "L05-12", "8"]
    assert items.iloc[0].tolist() == ["007", "Dear\n7", 0.256, "2024-01-05"]


def every_route(frame, folder):
    yield frame
    records = frame.to_dict("records")
    yield saved(folder, "a.jsonl", map(json.dumps, records))
    rows = [frame.columns, *(record.values() for record in records)]
    yield saved(folder, "a.csv", [",".join(row).replace("\ud83d", "\ufffd") for row in rows])


@pytest.mark.parametrize("marker", ["", "NA", " n/a ", "#N/A", "NaN", "null"])
def test_a_missing_value_is_missing_in_every_column_and_route(tmp_path, marker):
    columns = {"first": ["NA", "b"], "second": ["b", "c"], "judge": ["j", marker], "overall": ["tie", marker]}
    verdicts = pd.DataFrame({**columns, "x_topic": ["law", marker], "wit": ["1", marker]})
    for source in every_route(verdicts, tmp_path):
        table = read_verdicts(source)
        assert table.iloc[0].tolist() == ["NA", "b", "j", "tie", "law", 1]
        assert table.iloc[1, 2:].isna().all()
    for source in every_route(pd.DataFrame({**columns, "reason": ["Fine", marker]}), tmp_path):
        assert read_rationales(source)[1].model_dump(exclude_defaults=True) == {"first": "b", "second": "c"}
    table = pd.DataFrame({"id": ["a", "b"], "rater": ["Ann", marker], "wit": ["1", marker]})
    for source in every_route(table, tmp_path):
        assert read_ratings(source).iloc[1, 1:].isna().all()
        assert read_items(source, require_text=False).iloc[1, 1:].isna().all()


def test_none_is_a_word_among_words_and_missing_among_numbers():
    table = pd.DataFrame({"text": ["None", "Yes"], "help": ["none", "time"], "age": ["none", "9"]})
    assert read_items(table).fillna(-1).iloc[0].tolist() == ["1", "None", "none", -1]


def test_broken_characters_are_mended_alike_in_every_column_and_route(tmp_path):
    broken, mended = "cu\0t \ud83d", "cut \ufffd"
    frame = pd.DataFrame(dict.fromkeys(["id", "text", "first", "reason", "note"], (broken,)), dtype=object)
    for source in every_route(frame.assign(second="b"), tmp_path):
        assert read_items(source).iloc[0].tolist() == [mended] * 5 + ["b"]
        record = read_rationales(source)[0]
        assert (record.first, record.reason, record.note) == (mended,) * 3
    assert read_items([broken])["text"].tolist() == [mended]
