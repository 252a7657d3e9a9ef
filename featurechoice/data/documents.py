"""Texts that are files: plain text, Word and PDF, alone or in folders within folders."""

import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from featurechoice.data.cells import cell_text, clean_text, is_marker
from featurechoice.data.disk import read_text, reading
from featurechoice.data.length import word_count
from featurechoice.data.limits import MAX_TEXT_CHARACTERS, MAX_TEXTS, check_limit
from featurechoice.data.workbooks import check_unpacked_size
from featurechoice.errors import FeatureChoiceWarning, InputError

DOCUMENT_SUFFIXES = (".docx", ".pdf")
_SUFFIXES = (".txt", ".md", ".text", "", *DOCUMENT_SUFFIXES)
# What operating systems and editors leave in a folder, and no person put there.
_LITTER = re.compile(r"\.DS_Store|__MACOSX|Icon\r|(?i:thumbs\.db|desktop\.ini)|(?:\._|~\$|\.~lock\.).*")
_WORDS_OF_A_STAMP = 10  # A scanner's name, a date or a page number, set over the picture.
_NAMED = 20


def read_documents(source: Path) -> pd.DataFrame:
    """`id` and `text` of one file, or of each file under a folder, with `folder` if there are subfolders.

    An id is the file's path in the folder, without its suffix. One error names all that cannot be read.
    """
    root, files = (source, _files_under(source)) if source.is_dir() else (source.parent, [source])
    check_limit(len(files), MAX_TEXTS, f"Items in {source}", "Score them in parts.")
    texts: dict[str, str] = {}
    faults = []
    for path in files:
        # macOS spells an accented letter in a file's name as two characters, and a spreadsheet as one.
        name = unicodedata.normalize("NFC", cell_text(path.relative_to(root).with_suffix("").as_posix()))
        try:
            if name.strip() in texts:
                raise InputError(f"{path}: another file also gives the id {name!r}. Rename or remove one.")
            texts[name.strip()] = _text_of(path)
        except InputError as fault:
            faults.append(str(fault))
    if faults:
        raise InputError(_some(faults, "\n"))
    items = pd.DataFrame({"id": list(texts), "text": list(texts.values())})
    folders = [name.rpartition("/")[0] or "." for name in texts]
    return items if set(folders) == {"."} else items.assign(folder=folders)


def _files_under(root: Path) -> list[Path]:
    files, others, pending, seen = [], [], [root], {root.resolve()}
    while pending:
        with reading(folder := pending.pop()):
            entries = [path for path in sorted(folder.iterdir()) if not _LITTER.fullmatch(path.name)]
        for path in entries:
            visible = not path.name.startswith(".")
            if visible and path.is_file() and path.suffix.lower() in _SUFFIXES:
                files.append(path)
            elif not (visible and path.is_dir()) or path.resolve() in seen:
                others.append(path.relative_to(root).as_posix())
            elif not _is_run(path):
                seen.add(path.resolve())
                pending.append(path)
    listed = _some(sorted(others), ", ")
    if not files:
        found = f" It holds {listed}. Save them in one of those formats." if others else ""
        raise InputError(f"{root} holds no .txt, .md, .docx or .pdf files.{found}")
    if others:
        message = f"{root}: left out what is hidden, or is not .txt, .md, .docx or .pdf: {listed}."
        warnings.warn(message, FeatureChoiceWarning, stacklevel=2)
    return sorted(files)


def _is_run(folder: Path) -> bool:
    """Whether the folder is a run that was saved beside its own texts."""
    record, data = ("ledger.json", "summary.json"), (".lock", "calls.sqlite", "items.csv", "verdicts.csv")
    return all(any((folder / name).exists() for name in names) for names in (record, data))


def _some(names: Sequence[str], joint: str) -> str:
    more = [f"and {len(names) - _NAMED:,} more"] if len(names) > _NAMED else []
    return joint.join([*names[:_NAMED], *more])


def _text_of(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in DOCUMENT_SUFFIXES:
        with reading(path):
            try:
                text = _from_word(path) if suffix == ".docx" else _from_pdf(path)
            except InputError:
                raise
            except Exception as error:  # A damaged file fails in these libraries with any kind of error.
                raise InputError(
                    f"{path} cannot be read as a {suffix} file ({error}). Save it again, without a password."
                ) from None
    else:
        text = read_text(path)
    text = clean_text(text)
    check_limit(len(text), MAX_TEXT_CHARACTERS, f"Characters in {path}", "Shorten or split the text.")
    if is_marker(text):
        raise InputError(
            f"{path} is empty, or holds only pictures, so it cannot be judged. Fill it in or remove it."
        )
    return text


def _from_word(path: Path) -> str:
    """The body with tracked changes accepted, then its notes. Headers, footers and comments are left out."""
    from docx import Document
    from docx.oxml import parse_xml

    check_unpacked_size(path)
    document = Document(str(path))
    notes = [
        parse_xml(link.target_part.blob)
        for link in document.part.rels.values()
        if link.reltype.endswith(("/footnotes", "/endnotes"))
    ]
    return "".join(piece for part in (document.element.body, *notes) for piece in _pieces(part))


def _pieces(element: Any) -> Iterator[str]:
    """Text in reading order. python-docx's own `paragraphs` miss tables, text boxes, forms and insertions."""
    for child in element.iterchildren("*"):
        match child.tag.rpartition("}")[2]:
            case "t":
                yield child.text or ""
            case "tab" | "ptab":
                yield "\t"
            case "br" | "cr":
                yield "\n"
            case "noBreakHyphen":
                yield "-"
            case "p":
                yield from (*_pieces(child), "\n")
            case "txbxContent":
                yield from ("\n", *_pieces(child))
            case "tc":
                yield "".join(_pieces(child)).strip() + "\t"
            case "tr":
                yield "".join(_pieces(child)).removesuffix("\t") + "\n"
            case "del" | "moveFrom" | "Fallback" | "pPr":  # Removed text, a box's second copy, and tab stops.
                pass
            case _:
                yield from _pieces(child)


def _from_pdf(path: Path) -> str:
    from pypdf import PdfReader

    pages = PdfReader(path).pages
    texts = [page.extract_text() for page in pages]
    scanned = [
        str(number)
        for number, (page, text) in enumerate(zip(pages, texts, strict=True), 1)
        if word_count(text) < _WORDS_OF_A_STAMP and len(page.images)
    ]
    if len(scanned) == len(texts) or not "".join(texts).strip():
        raise InputError(
            f"{path} has no text to read: it is a scan, or blank. "
            "Run text recognition (OCR) on it, or remove it."
        )
    if scanned:
        message = (
            f"{path}: the pictures on page {_some(scanned, ', ')} are not read. If they are scanned text, "
            "run text recognition (OCR) on the file."
        )
        warnings.warn(message, FeatureChoiceWarning, stacklevel=2)
    # A typeset "fi" is one character, which a judge would take for a misspelling.
    return re.sub(
        "[\ufb00-\ufb06]", lambda joined: unicodedata.normalize("NFKC", joined[0]), "\n".join(texts)
    )
