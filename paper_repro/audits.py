"""Audit three judges: what moves their overall choice, against what they talk about."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import featurechoice as fc
from paper_repro.asking import Asker
from paper_repro.hiring.corpus import corpus_of
from paper_repro.page import Page, interval
from paper_repro.recording import SHIPPED, Recording
from paper_repro.runs import CODEBOOK, RATIONALES, keep_run, run_records
from paper_repro.sources import read_source

QUESTIONS = range(1, 81, 8)
FIELDS = ["first", "second", "winner", "reason"]
SHOWN = 12


def collect(asker: Asker, recording: Recording, data: Path) -> None:
    """Have the model read the differences out of GPT-4's free-text judgments, and group them."""
    folder = data / "vicuna_gpt4_pairwise"
    judgments = read_source(folder / "rationales.jsonl", ["question", *FIELDS])
    answers = read_source(folder / "items.csv", ["id", "question", "text"])
    judgments, answers = (table[table.question.isin(QUESTIONS)] for table in (judgments, answers))
    recording.keep("words.csv", lambda: answers[["id"]].assign(words=answers.text.str.split().str.len()))
    keep_run(
        recording, partial(fc.analyze, judgments[FIELDS], out=asker.folder / "judgments", **asker.options)
    )


def build(page: Page, recordings: Recording) -> None:
    letters, essays, vicuna = (
        corpus_of(recordings / "hiring"),
        Recording(SHIPPED / "essays"),
        recordings / "audit",
    )
    runs = {
        "Letters": _audit(letters / "pairwise", letters.read("letters.csv", "id").text.str.split().str.len()),
        "Essays": _audit(essays, essays.read("labels.csv", "id").words),
        "Vicuna": _audit(vicuna, vicuna.read("words.csv", "id").words),
    }
    page.section(
        "Side by side",
        "Effects are in log odds, with 95% intervals. They grow with a judge's consistency, so compare "
        "judges by the share of first items chosen. Held-out accuracy is over five folds of pairs, "
        "without ties. The paper audits four judges on essays, predicts 91 to 95% of their choices, and "
        "finds position effects from -2.0 to +2.6.",
    )
    page.table(pd.DataFrame({name: _summary(run) for name, run in runs.items()}).rename_axis("Judge of"))
    page.bullets(
        "How the settings differ:",
        "The letters and the essays were judged by one model, many pairs to a context, and in one order "
        "each.",
        "Vicuna is GPT-4's judgments of eight chatbots' answers (Dettmers et al., 2023) to "
        f"{len(QUESTIONS)} questions, every eighth of the 80, with all pairs in both orders. Its features "
        "are model-labelled from GPT-4's free text. The paper does not use it.",
    )
    for name, run in runs.items():
        _add_judge(page, name, run)


def _audit(recording: Recording, words: pd.Series) -> fc.Run:
    """Open comparisons only, as one judge: the letters' judge labels mark contexts of the same model."""
    records = [
        r | {"judge": None} for r in recording.read_records(RATIONALES) if r.get("mode", "open") == "open"
    ]
    items = np.log(words.clip(lower=1)).rename("log_length").reset_index()
    return run_records(fc.audit, records, recording.read(CODEBOOK), items=items)


def _summary(run: fc.Run) -> dict[str, str]:
    judge = run.audit.judges.iloc[0]

    def effect(name: str) -> str:
        return interval(judge[name], judge[f"{name}_lower"], judge[f"{name}_upper"], "+.2f")

    swapped = (
        f"{judge.swap_consistency:.1%} of {judge.swapped_pairs}" if judge.swapped_pairs else "not shown twice"
    )
    return {
        "Decisions (and ties)": f"{judge.decisions} ({judge.ties})",
        "First item chosen": f"{judge.first_share:.1%}",
        "Position effect": effect("position"),
        "Length effect, per unit of log words": effect("length"),
        "Same verdict after a swap": swapped,
        "The model's figure for that, without ties": f"{judge.swap_expected:.1%}",
        "Held-out accuracy": f"{judge.accuracy:.1%}",
        "Always the favoured position": f"{judge.baseline:.1%}",
    }


def _add_judge(page: Page, name: str, run: fc.Run) -> None:
    features = run.audit.features.set_index("feature").rename_axis("Feature")
    page.section(
        name,
        f"The most important of {len(features)} features. Over all of them, importance and the share of "
        "mentions have a rank correlation of "
        f"{features.importance.corr(features.mentioned, method='spearman'):.2f}.",
    )
    top = features.head(SHOWN)
    cells = {
        "Prefers": top.prefers,
        "Importance": [interval(*row, ".2f") for row in top[["importance", "lower", "upper"]].to_numpy()],
        "Named for the winner": top.mentioned.map("{:.0%}".format),
    }
    page.table(pd.DataFrame(cells))
    page.figure(fc.plots.audit(run), name.lower(), "What moves the decisions, against what is mentioned")
    case = next(record for record in run.rationales if record.overall in ("first", "second"))
    parts = run.audit.explain(case.first, case.second)
    page.text(f"The first decision, `{case.first}` against `{case.second}`, went to the {case.overall}:")
    rest = pd.Series({"(the rest)": parts.iloc[5:].sum(), "(total)": parts.sum()})
    page.table(pd.concat([parts.head(5), rest]).rename_axis("Part").to_frame("Log odds for the first"), 2)
