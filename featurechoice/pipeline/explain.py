"""Buy the quotations behind chosen texts' scores, and put them in the run's report."""

from collections.abc import Iterable, Sequence
from typing import Unpack

import pandas as pd

from featurechoice.data.cells import cell_text, fold_case
from featurechoice.data.disk import PathLike
from featurechoice.data.explanations import COLUMNS, text_mark
from featurechoice.data.tables import read_table
from featurechoice.errors import InputError, Paused
from featurechoice.llm import CallOptions
from featurechoice.pipeline.costs import cost_table
from featurechoice.pipeline.options import OF_THE_CALLS, refuse_unknown
from featurechoice.pipeline.panels import panel_of_run
from featurechoice.pipeline.results import draw_report
from featurechoice.pipeline.spending import paying, warn_of_failures
from featurechoice.report.rubric import rubric_of
from featurechoice.runs import files
from featurechoice.runs.folder import Folder
from featurechoice.runs.run import Run, folder_of, load
from featurechoice.stages.explain import STAGE, explanation_requests, explanations
from featurechoice.stages.prompting import shown_texts


def explain(
    run: Run | PathLike,
    ids: str | int | Iterable[str | int],
    *,
    model: str | Sequence[str] | None = None,
    dry_run: bool = False,
    **calls: Unpack[CallOptions],
) -> pd.DataFrame:
    """Quote the passages behind each of a text's scores, at one call a text. No score changes.

    The passages are checked against the text, kept in explanations.csv and highlighted in the report.

    Args:
        run: A run, or its folder.
        ids: The id of a text, or several.
        model: The model to ask, if not the run's judge.
        dry_run: Make no call, and return calls, tokens and cost.
        **calls: The fields of `llm.Settings`. The run's judge is reached as it was in the run.

    Returns:
        `item`, `feature`, `quote` (empty where no passage bears on the feature), the model's `note`, and how
        many passages it offered for the feature that are `unverified`, and were left out.

    Raises:
        Paused: Answers or money are awaited.
    """
    refuse_unknown("explain", calls, OF_THE_CALLS)
    folder = folder_of(run)
    fitted = load(folder.path)
    items = _chosen(fitted, [ids] if isinstance(ids, str | int) else ids)
    texts = shown_texts(items, folder.settings.get("show"))
    # In the order of the names, so that new weights leave the requests as they were.
    guides = dict(sorted((f.name, f.wording or f.description) for f in rubric_of(fitted)))
    panel = panel_of_run(folder, model, calls, dry_run=dry_run)
    if dry_run:
        return cost_table([panel.door.estimate(STAGE, explanation_requests(panel, texts, guides))])
    with paying(folder, panel):
        found = pd.DataFrame(explanations(panel, texts, guides), columns=COLUMNS)
        found["text_mark"] = found["item"].map(items.set_index("id")["text"].map(text_mark))
        _save(found, folder)
    with folder.locked():
        draw_report(load(folder.path), folder)
    if panel.cut_short:
        raise Paused(
            f"The budget, which counts the run's earlier calls too, ran out with {found['item'].nunique()} "
            f"of {len(items)} texts explained. Raise --budget and run the same command again to finish."
        )
    warn_of_failures(panel)
    return found.drop(columns="text_mark")


def _chosen(run: Run, ids: Iterable[object]) -> pd.DataFrame:
    """The items that `ids` name, in any case if that leaves no doubt."""
    if run.scores.columns.empty:
        raise InputError(f"The run in {run.path} kept no feature, so there is nothing to explain.")
    if run.items is None or "text" not in run.items:
        raise InputError(f"The run in {run.path} has no texts to quote. Make it again with --items.")
    scored, texts, wanted = run.scores.index, run.items.set_index("id")["text"].dropna(), []
    for typed in (cell_text(item).strip() for item in ids):
        alike = [typed] if typed in scored else scored[scored.map(fold_case) == fold_case(typed)]
        if len(alike) != 1:
            raise InputError(
                f"The run has scored no text with the id {typed!r}. Its ids are like {scored[0]!r}."
            )
        if not texts.get(alike[0]):
            raise InputError(
                f"The run does not hold the text of {typed!r}. Make it again with all the --items."
            )
        wanted.append(alike[0])
    if not wanted:
        raise InputError("Name at least one text to explain, by its id.")
    return run.items.set_index("id").loc[list(dict.fromkeys(wanted))].reset_index()


def _save(found: pd.DataFrame, folder: Folder) -> None:
    """The new rows take the place of earlier ones about the same texts."""
    if found.empty:
        return
    if folder.has(files.EXPLANATIONS):
        earlier = read_table(folder / files.EXPLANATIONS, COLUMNS)
        found = pd.concat([earlier[~earlier["text_mark"].isin(found["text_mark"])], found])
    folder.write(files.EXPLANATIONS, found)
