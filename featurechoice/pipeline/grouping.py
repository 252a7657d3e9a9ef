"""Keep a run's codebook.csv abreast of the rationales without ever undoing the user's edits."""

from collections.abc import Mapping

import pandas as pd

from featurechoice.data.codebook import Codebook, read_codebook, record_names, write_codebook
from featurechoice.data.tables import read_table, write_csv
from featurechoice.pipeline.ledger import Ledger
from featurechoice.stages.group import group
from featurechoice.stages.panel import Panel

CODEBOOK = "codebook.csv"


def current_codebook(ledger: Ledger) -> Codebook:
    path = ledger.folder / CODEBOOK
    return read_codebook(path) if path.exists() else Codebook.build([])


def grow_codebook(
    ledger: Ledger,
    panel: Panel,
    counts: Mapping[str, int],
    *,
    own_features: Mapping[str, str] | None = None,
    propose: bool = True,
) -> Codebook:
    """Place the phrases that were never placed. One whose row the user deleted stays out."""
    before = current_codebook(ledger)
    placed = set(ledger.get("placed", []))
    own = Codebook.build([], own_features).descriptions
    lacking = {name: own[name] for name in own if name not in placed and not before.resolve(name)}
    codebook = before.extended(descriptions=lacking)
    if unseen := {
        phrase: n for phrase, n in counts.items() if phrase not in placed and phrase not in codebook
    }:
        codebook = group(panel, unseen, codebook, propose=propose)
    if codebook.features:
        save_codebook(ledger, codebook, before)
        ledger.set("placed", sorted(placed | counts.keys() | own.keys()))
    return codebook


def save_codebook(ledger: Ledger, codebook: Codebook, before: Codebook) -> None:
    """Write a codebook that extends `before`. An edited file only gains rows at its end."""
    path = ledger.folder / CODEBOOK
    added = codebook.rows.iloc[len(before.entries) :]
    if not ledger.edited(CODEBOOK):
        if len(added):
            write_codebook(codebook, path)
            ledger.wrote(CODEBOOK)
        return
    record_names(codebook, path)
    if len(added):
        theirs = read_table(path, ["phrase", "feature"], ["sign", "description"], what="the codebook")
        write_csv(pd.concat([theirs, added.astype(object)]), path)
