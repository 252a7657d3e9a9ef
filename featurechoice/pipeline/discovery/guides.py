"""Keep a run's guides.csv abreast of its features."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import pandas as pd

from featurechoice.data.guides import GUIDE_COLUMNS, read_guides
from featurechoice.data.tables import read_table
from featurechoice.pipeline.discovery.state import Discovery, present_names
from featurechoice.runs import files
from featurechoice.runs.record import digest_of
from featurechoice.stages.author import Candidate
from featurechoice.stages.guides import write_guides


def current_guides(run: Discovery) -> pd.DataFrame:
    path = run.folder / files.GUIDES
    return _read_guides(path, digest_of(path)) if path.exists() else pd.DataFrame(columns=GUIDE_COLUMNS)


@lru_cache(maxsize=2)
def _read_guides(path: Path, _digest: str) -> pd.DataFrame:
    return read_guides(path)


def add_guides(run: Discovery, features: Sequence[str], candidates: Sequence[Candidate] = ()) -> None:
    """Append guides for those of `features` that have none under any name. A candidate may bring its own."""
    guides, codebook = current_guides(run), run.codebook
    guided = present_names(guides["feature"], codebook)
    if not (lacking := [name for name in features if name not in guided]):
        return
    ready = [c for c in candidates if c.guide and present_names([c.name], codebook) & set(lacking)]
    rest = [name for name in lacking if name not in present_names((c.name for c in ready), codebook)]
    parts = [pd.DataFrame([(c.name, c.guide, c.examples, 0) for c in ready], columns=GUIDE_COLUMNS)]
    if rest:
        parts.append(write_guides(run.panel, rest, run.records, codebook, run.texts))
    added = pd.concat(parts).assign(call=max(guides["call"], default=0) + 1)
    theirs = [read_table(run.folder / files.GUIDES, [], GUIDE_COLUMNS)] if len(guides) else []
    run.folder.write(files.GUIDES, pd.concat([*theirs, added.astype(object)]))
