"""Files as people save them: the same result as a clean one, or a message that names the cause."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featurechoice.data import delimited, disk, items, verdicts
from featurechoice.data.items import read_items
from featurechoice.data.ratings import read_ratings
from featurechoice.data.rationales import read_rationales, write_rationales
from featurechoice.data.tables import csv_text, read_table, write_csv
from featurechoice.data.verdicts import feature_columns, read_verdicts, write_verdicts
from featurechoice.errors import FeatureChoiceWarning, InputError

ITEMS = pd.DataFrame(
    {
        "id": ["007", "NA", "1e5"],
        "text": ['Café, "so"\n\nnext; line', "None", "=1+1"],
        "grade": [3.5, 4, np.nan],
    }
)
CLEAN = ITEMS.to_csv(index=False, lineterminator="\n")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Essays, spring term\n\n" + CLEAN + "\n,,\n",
        CLEAN.replace("id,text", " ID ,Text"),
        "sep=;\n" + ITEMS.to_csv(index=False, sep=";", decimal=","),
        ITEMS.to_csv(index=False, sep="\t", na_rep="n/a"),
        ITEMS.to_csv(),
        CLEAN.replace("NA,None", "id,text,grade\nNA,None"),
        ITEMS.assign(**{"": ""}).to_csv(index=False),
    ],
)
def test_every_way_of_saving_a_csv_gives_the_same_items(saved, content):
    pd.testing.assert_frame_equal(read_items(saved(content)), ITEMS)


def test_every_format_gives_the_same_items(tmp_path):
    plain = ITEMS.replace("=1+1", "sum")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"note": ["Read me"]}).to_excel(book, sheet_name="Notes")
        plain.to_excel(book, sheet_name="Essays", index=False, startrow=2, startcol=1)
    plain.to_parquet(tmp_path / "a.parquet")
    plain.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    plain.to_json(tmp_path / "a.json", orient="records", indent=1)
    for source in [*tmp_path.iterdir(), plain, plain.set_index("id")]:
        pd.testing.assert_frame_equal(read_items(source), plain)


def test_columns_can_be_named_and_ids_are_optional(saved):
    path = saved("essay,id\nOne,x\nTwo,y\n")
    assert read_items(path, text_column="essay").to_numpy().tolist() == [["x", "One"], ["y", "Two"]]
    assert read_items(saved("text\nOne\n\nTwo\n"))["id"].tolist() == ["1", "2"]
    assert read_items(pd.DataFrame({"id": [1.0, 2.0], "age": [3, 4]}), require_text=False)["id"][1] == "2"


def test_texts_in_memory_or_with_stray_characters(saved, tmp_path):
    assert read_items(["a\0", "b"]).to_numpy().tolist() == [["1", "a"], ["2", "b"]]
    assert read_items(pd.Series(["a"], pd.Index(["x"], name="id")))["id"].tolist() == ["x"]
    assert read_items(saved(r'{"text": "\ud83d\ude00"}', "a.jsonl"))["text"].tolist() == ["\N{GRINNING FACE}"]
    with pytest.raises(InputError, match=r"row 1, .* list"):
        read_items(saved('{"text": ["a"]}', "a.jsonl"))
    with pytest.raises(InputError, match="a path or a DataFrame"):
        read_verdicts({"first": []})


def test_identical_texts_stay_and_are_named():
    with pytest.warns(FeatureChoiceWarning, match="'007' and '1e5' have the same text"):
        assert len(read_items(ITEMS.assign(text=["same", "other", "same "]))) == 3


def test_a_spoiled_number_among_the_items_columns_is_named(saved):
    with pytest.warns(FeatureChoiceWarning, match="row 3, column 'grade': '#DIV/0!'"):
        read_items(saved("text,grade\na,1\nb,#DIV/0!\nc,2\n"))


@pytest.mark.parametrize(
    ("reader", "content", "message"),
    [
        (read_items, "id,text\na,x\n\nb,y\na,z\n", "row 5, column 'id': 'a' is also the id in row 2"),
        (read_items, "id,text\na,x\nb,  \n", "row 3, column 'text': an empty cell"),
        (read_items, "id,text\n,x\n", "row 2, column 'id'"),
        (
            read_items,
            "id,essay\na,x\n",
            "needs a column named 'text'. Its columns are: 'id', 'essay'. .* --text-column",
        ),
        (read_items, "id,text\na,Hello, world\n", "row 2: column 3 holds a value but has no name"),
        (read_items, "id,text\n" + "a,x\n" * 30 + "b,Hello, world\n", "row 32: column 3 holds"),
        (read_items, "id,text\n" + "a,x\n" * 30 + "b,One, two, three\n", "row 32 has 4 cells, not 2"),
        (read_items, "id,text\na,x\nb,N/A\n", "row 3, column 'text': 'N/A' is no text"),
        (read_items, 'id,text\na,x\nb,"open\nc,y\n', "row 3 opens a quote"),
        (read_items, "id,text,text\na,x,y\n", "two columns named 'text'"),
        (read_items, "id,text\n", "holds no items"),
        (read_items, "", "is empty"),
        (read_items, "id,text\na,café\n".encode("cp1252"), "not UTF-8"),
        (read_items, "id,text\na,café\n".encode("utf-16"), "not UTF-8"),
        (read_verdicts, "first,second,wit\na,b,1\nb,c,2\n", "row 3, column 'wit': '2' is not a verdict"),
        (read_verdicts, "first,second,wit\na,b,0.5\n", "'0.5' is not a verdict"),
        (read_verdicts, "first,second,wit\na,b,1\nc,c,1\n", "row 3, .* compared with itself"),
        (read_verdicts, "first,second\na,b\n", "has no feature"),
        (read_verdicts, "first,second,feature,winner\na,b,wit,first\n", "Pivot"),
        (read_verdicts, "first,second,wit,Overall\na,b,1,1\n", "rename it"),
        (read_verdicts, "first,second,wit,mode\na,b,1,0\n", "rename it"),
        (read_verdicts, "first,second,wit,round\na,b,1,1\nb,c,1,-1\n", "row 3, .* rename it"),
        (read_verdicts, "first,second,wit,x_gap\na,b,1,1\nb,c,1,?\nc,d,1,2\n", "row 3, column 'x_gap'"),
        (read_ratings, "id,wit\na,high\n", "'high' is not a number"),
        (read_ratings, "id,wit\na,inf\n", "'inf' is not a number"),
        (read_ratings, 'id,wit\na,"1,200"\n', "decimals or thousands"),
        (read_ratings, "id;wit\na;1.200\n", "decimals or thousands"),
        (read_rationales, "first,second,reason\na,a,Fine\n", "row 2: item 'a' is compared with itself"),
        (
            read_rationales,
            "first,second,winner,reason\na,b,A,Fine\n",
            "row 2: .*'winner'.* 'first', 'second'",
        ),
        (read_rationales, "first,second,differences\na,b,wittier\n", "free text belongs under 'reason'"),
    ],
)
def test_bad_input_names_the_place_and_the_cure(saved, reader, content, message):
    with pytest.raises(InputError, match=message):
        reader(saved(content))


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.jsonl", "a.xls"])
def test_a_file_that_is_not_what_its_name_says_is_refused(saved, name):
    with pytest.raises(InputError, match=name):
        read_items(saved(CLEAN, name))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,250.75", "\N{MINUS SIGN}2", "+.5", "1e2"], [1250.75, -2, 0.5, 100]),
        (["1.250,75", "0,25", "1 200", ""], [1250.75, 0.25, 1200, np.nan]),
        (["1.5 min", "2 min", "10 Min", ""], [1.5, 2, 10, np.nan]),
        (["85%", "7,5%", "NA", "100%"], [85, 7.5, np.nan, 100]),
        (["1.200", "0.1", "NA", "3."], [1.2, 0.1, np.nan, 3]),
    ],
)
def test_numbers_are_read_in_either_locale(cells, values):
    np.testing.assert_array_equal(read_ratings(pd.DataFrame({"id": list("abcd"), "v": cells}))["v"], values)


def test_verdicts_keep_ids_gaps_and_covariates(saved, tmp_path):
    table = read_verdicts(
        saved("First;Second;X_gap;x_topic;mode;wit;id\n007;NA;0,5;a;;-1;0\nNA;1e5;2;b;Asked;;1\n")
    )
    assert table[["first", "second", "x_gap", "x_topic", "mode"]].to_numpy().tolist() == [
        ["007", "NA", 0.5, "a", "open"],
        ["NA", "1e5", 2.0, "b", "asked"],
    ]
    assert feature_columns(table) == ["wit", "id (feature)"]
    np.testing.assert_array_equal(table["wit"], [-1, np.nan])
    write_verdicts(table, tmp_path / "again.csv")
    pd.testing.assert_frame_equal(read_verdicts(tmp_path / "again.csv"), table)
    pd.testing.assert_frame_equal(read_verdicts(table), table)


def test_a_judges_log_reads_alike_from_json_csv_and_its_own_copy(saved, tmp_path):
    log = [
        {"first": 7, "second": "b", "winner": "First", "reason": "Clearer\u2028text.", "topic": "x"},
        {"first": "b", "second": "c", "winner": None, "reason": "Unsure.", "topic": "y"},
        {"first": "c", "second": 7, "differences": [{"feature": "wit", "winner": "second"}]},
    ]
    records = read_rationales(
        saved("".join(json.dumps(r, ensure_ascii=False) + "\n" for r in log), "a.jsonl")
    )
    assert [(r.first, r.overall, r.differences is None) for r in records] == [
        ("7", "first", True),
        ("b", None, True),
        ("c", None, False),
    ]
    assert records[0].topic == "x"
    write_rationales(records, tmp_path / "copy.jsonl")
    table = pd.DataFrame(log)
    as_csv = saved(table.assign(differences=["", "", json.dumps(log[2]["differences"])]).to_csv(index=False))
    for source in (tmp_path / "copy.jsonl", table, as_csv, log, records):
        assert read_rationales(source) == records


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text("=+-@'\" \t\r\n,;|1aé", max_size=5), min_size=1, max_size=6))
def test_any_text_is_inert_in_a_spreadsheet_and_reads_back_unchanged(tmp_path_factory, cells):
    frame, path = pd.DataFrame({"id": "a", "=name": cells}), tmp_path_factory.getbasetemp() / "inert.csv"
    write_csv(frame, path)
    assert read_table(path, ["id"])["=name"].tolist() == cells
    for cell in pd.read_csv(path, dtype=str, na_filter=False)["'=name"]:
        assert not cell.lstrip(" ").startswith(tuple("=+-@\t\r")) or float(cell) < 0


def test_negative_numbers_stay_numbers():
    assert csv_text(pd.DataFrame({"score": [-1.5], "id": ["-2"]})) == "score,id\n-1.5,-2\n"


@pytest.mark.parametrize(
    ("module", "limit", "reader", "content"),
    [
        (items, "MAX_TEXTS", read_items, "text\na\nb\nc\n"),
        (items, "MAX_TEXT_CHARACTERS", read_items, "text\nabc\n"),
        (verdicts, "MAX_FEATURES", read_verdicts, "first,second,a,b,c\nx,y,1,1,1\n"),
        (verdicts, "MAX_ITEMS", read_verdicts, "first,second,a\nx,y,1\ny,z,1\n"),
        (verdicts, "MAX_COMPARISONS", read_verdicts, "first,second,a\n" + "x,y,1\n" * 3),
        (delimited, "MAX_ROWS", read_items, "text\na\nb\nc\n"),
        (delimited, "MAX_COLUMNS", read_items, "text,a,b\nx,1,2\n"),
        (disk, "MAX_FILE_BYTES", read_items, "text\na\n"),
    ],
)
def test_input_past_a_limit_is_refused(saved, monkeypatch, module, limit, reader, content):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(InputError, match="past the limit of 2"):
        reader(saved(content))


def test_a_failed_write_leaves_the_old_file(saved, tmp_path):
    path = saved("old")
    with pytest.raises(KeyboardInterrupt), disk.replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
