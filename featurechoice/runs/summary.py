"""summary.json: what made the run, what it cost, and the format of its folder."""

from pathlib import Path
from typing import Any

from featurechoice.data.disk import PathLike, read_json
from featurechoice.errors import InputError
from featurechoice.runs import files

FORMAT_VERSION = 2


def read_summary(folder: PathLike) -> dict[str, Any]:
    path = Path(folder) / files.SUMMARY
    if not path.is_file():
        raise InputError(f"{folder} is not a run folder: it has no {files.SUMMARY}.")
    summary = read_json(path)
    version = summary.get("format_version") if isinstance(summary, dict) else None
    if not isinstance(version, int) or not isinstance(summary.get("settings", {}), dict):
        raise InputError(f"{folder} is not a run folder: its {files.SUMMARY} is another program's.")
    if version > FORMAT_VERSION:
        raise InputError(f"{folder} has format {version}, from a newer release. Upgrade featurechoice.")
    return summary
