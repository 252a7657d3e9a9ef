from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_a_table_and_a_picture(path, tmp_path, monkeypatch):
    monkeypatch.setenv("FEATURECHOICE_SMALL", "1")
    book = NotebookClient(
        nbformat.read(path, 4), timeout=600, resources={"metadata": {"path": tmp_path}}
    ).execute()
    shown = {
        kind for cell in book.cells for output in cell.get("outputs", []) for kind in output.get("data", {})
    }
    assert {"text/html", "image/png"} <= shown
