"""What a run's folder holds beside its fit, under the names that the features have now."""

from collections import defaultdict

import pandas as pd

from featurechoice.data.codebook import Signed
from featurechoice.data.guides import read_guides
from featurechoice.data.tables import read_table
from featurechoice.runs import files
from featurechoice.runs.files import RunFile
from featurechoice.runs.folder import Folder
from featurechoice.runs.run import Run


def saved_table(run: Run, file: RunFile) -> pd.DataFrame | None:
    """A table about features, as text, or None if the run has no such file."""
    if run.path is None or not Folder(run.path).has(file):
        return None
    table = read_table(run.path / file, ["feature"])
    return table.assign(
        feature=table["feature"].map({f: _heir(run, f).feature for f in set(table["feature"])})
    )


def saved_guides(run: Run) -> dict[str, str]:
    """A guide follows a feature that is renamed. It no longer describes one that was merged or reversed."""
    if run.path is None or not Folder(run.path).has(files.GUIDES):
        return {}
    table, found = read_guides(run.path / files.GUIDES), defaultdict(list)
    for name, guide in zip(table["feature"], table["guide"], strict=True):
        heir = _heir(run, name)
        found[heir.feature].append(guide if heir.sign > 0 else "")
    return {name: guides[0] if len(guides) == 1 else "" for name, guides in found.items()}


def _heir(run: Run, name: str) -> Signed:
    return (run.codebook and run.codebook.resolve(name)) or Signed(name, 1)
