"""The report: one HTML file that needs no network."""

from featurechoice.data.folder import PathLike, write_text
from featurechoice.run import Run


def write_report(run: Run, path: PathLike) -> None:
    """Write the run's report to `path`."""
    write_text(f'<!doctype html><meta charset="utf-8"><title>Rubric</title>{run._repr_html_()}', path)
