"""Essays and letters as files, in folders within folders."""

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from featurechoice.data.items import read_items
from featurechoice.errors import FeatureChoiceWarning, InputError


def put(folder, name, content=""):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content.encode())
    return folder / name


def dictionary(**entries):
    named = {key: NameObject(value) if isinstance(value, str) else value for key, value in entries.items()}
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in named.items()})


def write_pdf(path, *pages, password=None):
    """A page is its text, or None for a scan."""
    writer = PdfWriter()
    for text in pages:
        if text is None:
            Image.new("1", (8, 8)).save(path)
            writer.append(path)
            continue
        page, stream = writer.add_blank_page(300, 300), ContentStream(None, writer)
        font = dictionary(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica", Encoding="/StandardEncoding")
        page[NameObject("/Resources")] = dictionary(Font=dictionary(F1=font))
        stream.set_data(b"BT /F1 12 Tf 20 200 Td (%s) Tj ET" % text)
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(path)


def test_nested_folders_give_an_item_per_document(tmp_path):
    put(tmp_path, "007.txt", "\ufeffPlain\r\nend\r\n")
    put(tmp_path, "7b/Zoe\u0308.md", "Marked")
    write_pdf(put(tmp_path, "7b/late/ann.PDF"), b"The \256rst page", b"The second")
    document = docx.Document()
    document.add_paragraph("Dear Sir,")
    document.save(put(tmp_path, "7a/ann.docx"))
    for litter in (
        ".DS_Store",
        "7a/~$ann.docx",
        "__MACOSX/7a/._ann.docx",
        "run/ledger.json",
        "run/items.csv",
    ):
        put(tmp_path, litter)
    assert read_items(tmp_path).to_numpy().tolist() == [
        ["007", "Plain\nend", "."],
        ["7a/ann", "Dear Sir,", "7a"],
        ["7b/Zo\u00eb", "Marked", "7b"],
        ["7b/late/ann", "The first page\nThe second", "7b/late"],
    ]
    assert read_items(tmp_path / "7a/ann.docx").to_numpy().tolist() == [["ann", "Dear Sir,"]]


def test_a_word_file_gives_its_tables_forms_and_accepted_changes_in_order(tmp_path):
    document = docx.Document()
    paragraph = document.add_paragraph("It was ")
    paragraph.paragraph_format.tab_stops.add_tab_stop(100)
    for change in ("<w:del {}><w:r><w:delText>bad</w:delText></w:r></w:del>", "<w:ins {}>{}</w:ins>"):
        paragraph._p.append(parse_xml(change.format(nsdecls("w"), "<w:r><w:t>good</w:t></w:r>")))
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Wide"
    table.cell(1, 0).text = "Left"
    table.cell(1, 1).add_table(1, 1).cell(0, 0).text = "Inner"
    form = "<w:sdt {}><w:sdtContent><w:p><w:r><w:t>Typed</w:t></w:r></w:p></w:sdtContent></w:sdt>"
    document.add_paragraph("End")._p.addprevious(parse_xml(form.format(nsdecls("w"))))
    document.save(tmp_path / "a.docx")
    assert read_items(tmp_path)["text"][0] == "It was good\nWide\nLeft\tInner\nTyped\nEnd"


def test_whatever_is_left_out_of_a_folder_is_named(tmp_path):
    for name in ("a.txt", "old/b.doc", ".draft.txt", ".git/HEAD", "old/photo.jpg"):
        put(tmp_path, name, name)
    (tmp_path / "old/loop").symlink_to(tmp_path)
    with pytest.warns(FeatureChoiceWarning, match=r"\.draft.txt, \.git, old/b.doc, old/loop, old/photo.jpg"):
        assert read_items(tmp_path)["id"].tolist() == ["a"]


def test_one_message_names_every_file_that_cannot_be_read(tmp_path):
    write_pdf(tmp_path / "a.pdf", None, None)
    write_pdf(tmp_path / "b.pdf", b"Secret", password="x")
    for name, content in {"c.docx": "no zip", "d.txt": " ", "e.md": "One", "e.txt": "Two"}.items():
        put(tmp_path, name, content)
    with pytest.raises(InputError) as caught:
        read_items(tmp_path)
    causes = [
        "a.pdf has no text to read: it is a scan",
        "without a password",
        "c.docx",
        "d.txt is empty",
        "'e'",
    ]
    for cause, line in zip(causes, str(caught.value).split("\n"), strict=True):
        assert cause in line


def test_a_scanned_page_among_typed_ones_is_named(tmp_path):
    write_pdf(tmp_path / "a.pdf", b"Typed", None)
    with pytest.warns(FeatureChoiceWarning, match="page 2 are not read"):
        assert read_items(tmp_path)["text"].tolist() == ["Typed"]
