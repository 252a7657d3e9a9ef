"""How groups of texts differ."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from featurechoice.analysis.groups.contrasts import compare_groups
from featurechoice.analysis.groups.result import Groups
from featurechoice.data.disk import PathLike
from featurechoice.data.tables import Source
from featurechoice.data.verdicts import feature_columns, read_verdicts
from featurechoice.pipeline.grading import labels_of
from featurechoice.pipeline.options import several
from featurechoice.pipeline.publishing import publish
from featurechoice.runs import files
from featurechoice.runs.run import Run, opened


def groups(
    run: PathLike | Run,
    by: str,
    *,
    pair: str | None = None,
    cluster: str | None = None,
    adjust: str | Sequence[str] = (),
    labels: Source | Sequence[Source] = (),
) -> Groups:
    """Each group's mean on every feature and overall, and the contrasts between groups. Calls no model.

    A run with a folder gets groups.csv, contrasts.csv, groups.png and groups.pdf, and its report
    shows the findings.

    Args:
        run: A run, or its folder.
        by: The items' column that holds the groups, such as the system.
        pair: A column such as the prompt. Groups are contrasted only among texts that share its value.
        cluster: A column such as the author, whose texts are not independent of one another. Without this
            or `pair`, a column that looks like the prompt is used, and the summary names it.
        adjust: Columns to hold fixed. "length" is the log word count.
        labels: People's grades of a random sample of the texts, from `validate`. The estimates of the
            features that they grade then hold for people's grades, even if the judge is biased.
    """
    from featurechoice.report import group_plot
    from featurechoice.report.canvas import encoded

    run, sources = opened(run), several(labels)
    people = labels_of(run, sources) if sources else None
    result = compare_groups(
        run, by, pair=pair, cluster=cluster, adjust=several(adjust), labels=people, unread=_unread(run)
    )
    if run.path is not None:
        figure = group_plot.groups(result)
        plots = {files.GROUPS_PNG: encoded(figure, "png"), files.GROUPS_PDF: encoded(figure, "pdf")}
        publish(
            run, result, {files.GROUPS: result.means, files.CONTRASTS: result.contrasts, **plots}, sources
        )
    return replace(result, path=run.path)


def _unread(run: Run) -> pd.DataFrame | None:
    """An audit has only a sample of a large log described, but every vote counts toward `overall`."""
    if (
        run.path is None
        or run.audit is None
        or run.verdicts[feature_columns(run.verdicts)].isna().all(axis=None)
    ):
        return None
    table = read_verdicts(run.path / files.VERDICTS)
    return table[table[feature_columns(table)].isna().all(axis="columns")]
