"""Whether a new rating would be made as the fitted ones were, so that the fit's conversion applies to it."""

import hashlib
import json

import pandas as pd

from featurechoice.data.guides import read_guides, wording_of
from featurechoice.runs import files
from featurechoice.runs.folder import Folder
from featurechoice.stages.panel import ModelPanel


def note_instrument(folder: Folder, panel: ModelPanel) -> None:
    """Call it once ratings by this panel, under the folder's guides, have been fitted."""
    if folder.has(files.GUIDES):
        folder.update_summary(rated_by=_digests(folder, panel, read_guides(folder / files.GUIDES)))


def is_fitted_instrument(folder: Folder, panel: ModelPanel, guides: pd.DataFrame) -> bool:
    if (noted := folder.summary.get("rated_by")) is not None:
        return _digests(folder, panel, guides).items() <= noted.items()
    saved = [folder.settings.get(name) for name in ("model", "sampling")]
    return saved == [list(panel.judges), panel.door.settings.sampling] and not folder.edited(files.GUIDES)


def _digests(folder: Folder, panel: ModelPanel, guides: pd.DataFrame) -> dict[str, str]:
    shared = [list(panel.judges), panel.door.settings.sampling, folder.settings.get("show")]
    return {
        name: hashlib.sha256(
            json.dumps([shared, panel.prompts.messages("rate", wording)], sort_keys=True).encode()
        ).hexdigest()[:12]
        for name, wording in wording_of(guides).items()
    }
