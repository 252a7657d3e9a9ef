"""Audit three judges: what moves their overall choice, against what they talk about."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import featurechoice as fc
from featurechoice.data.length import word_counts
from paper_repro.asking import Asker
from paper_repro.hiring.corpus import corpus_of
from paper_repro.page import Page, interval
from paper_repro.recording import SHIPPED, Recording
from paper_repro.runs import CODEBOOK, RATIONALES, keep_run, run_records
from paper_repro.sources import read_source

QUESTIONS = range(1, 81, 8)
FIELDS = ["first", "second", "winner", "reason"]
SHOWN = 12
MODELS = {"weighted": None, "paper's": "paper"}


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
    runs = {
        name: {model: audit(*source, preset=preset) for model, preset in MODELS.items()}
        for name, source in sources(recordings).items()
    }
    page.section(
        "Side by side",
        "Each judge is audited by the default model, which gives every feature a signed weight, and by the "
        "paper's (`--preset paper`), which fixes every weight at 1. Effects are in log odds, with 95% "
        "intervals. They grow with a judge's consistency, so compare judges by the plain counts. Held-out "
        "figures are over five folds of pairs, without ties; a coin has a log loss of 0.693. The paper "
        "audits four judges on essays, predicts 91 to 95% of their choices, and finds position effects from "
        "-2.0 to +2.6.",
    )
    counts = {name: _counts(both["weighted"]) for name, both in runs.items()}
    page.table(pd.DataFrame(counts).rename_axis("Judge of"))
    figures = {
        f"{name}, {model}": _figures(run) for name, both in runs.items() for model, run in both.items()
    }
    page.table(pd.DataFrame(figures).T.rename_axis("Judge and model"))
    page.bullets(
        "How the settings differ:",
        "The letters and the essays were judged by one model, many pairs to a context, and in one order "
        "each.",
        "Vicuna is GPT-4's judgments of eight chatbots' answers (Dettmers et al., 2023) to "
        f"{len(QUESTIONS)} questions, every eighth of the 80, with all pairs in both orders. Its features "
        "are model-labelled from GPT-4's free text. The paper does not use it.",
        "The paper's model has no length effect. Its position interval takes the scores as known.",
    )
    for name, both in runs.items():
        _add_judge(page, name, both["weighted"], both["paper's"])


def sources(recordings: Recording) -> dict[str, tuple[Recording, pd.DataFrame]]:
    """Each judge's recording, and its texts' word counts."""
    letters, essays, vicuna = (
        corpus_of(recordings / "hiring"),
        Recording(SHIPPED / "essays"),
        recordings / "audit",
    )
    texts, answers = letters.read("letters.csv"), vicuna.read("words.csv")
    answers[["prompt", "system"]] = answers["id"].str.split(":", n=1, expand=True)
    return {
        "Letters": (letters / "pairwise", texts.assign(words=word_counts(texts.text))),
        "Essays": (essays, essays.read("labels.csv")),
        "Vicuna": (vicuna, answers),
    }


def audit(recording: Recording, items: pd.DataFrame, **options: Any) -> fc.Run:
    """Open comparisons only, as one judge: the letters' judge labels mark contexts of the same model."""
    records = [
        r | {"judge": None} for r in recording.read_records(RATIONALES) if r.get("mode", "open") == "open"
    ]
    items = items.filter(["id", "system", "prompt"]).assign(log_length=np.log(items.words.clip(lower=1)))
    return run_records(fc.audit, records, recording.read(CODEBOOK), items=items, **options)


def _counts(run: fc.Run) -> dict[str, str]:
    judge = run.audit.judges.iloc[0]
    swapped = f"{judge.swap_consistency:.1%} of {judge.swapped_pairs}"
    return {
        "Decisions (and ties)": f"{judge.decisions} ({judge.ties})",
        "First item chosen": f"{judge.first_share:.1%}",
        "Longer item chosen": f"{judge.longer_share:.1%}",
        "Same verdict after a swap": swapped if judge.swapped_pairs else "not shown twice",
    }


def _figures(run: fc.Run) -> dict[str, str]:
    judge, features = run.audit.judges.iloc[0], run.audit.features

    def effect(name: str) -> str:
        bounds = judge[[name, f"{name}_lower", f"{name}_upper"]]
        return interval(*bounds, "+.2f") if bounds.notna().all() else ""

    return {
        "Position effect": effect("position"),
        "Length effect, per unit of log words": effect("length"),
        "Held-out accuracy": f"{judge.accuracy:.1%}",
        "Held-out log loss": f"{judge.log_loss:.3f}",
        "Rank correlation of importance with mentions": (
            f"{features.importance.corr(features.mentioned, method='spearman'):.2f}"
        ),
    }


def _add_judge(page: Page, name: str, run: fc.Run, papers: fc.Run) -> None:
    features = run.audit.features.set_index("feature").rename_axis("Feature")
    page.section(name, f"The heaviest of {len(features)} features, in log odds per standard deviation.")
    top, spread = features.head(SHOWN), papers.audit.features.set_index("feature").importance
    rank = spread.rank(ascending=False, method="min")
    cells = {
        "Weight": [
            interval(*row, "+.2f") for row in top[["weight", "weight_lower", "weight_upper"]].to_numpy()
        ],
        "The paper's importance (and rank)": [f"{spread[k]:.1f} ({rank[k]:.0f})" for k in top.index],
        "Named for the winner": top.mentioned.map("{:.0%}".format),
    }
    page.table(pd.DataFrame(cells))
    page.figure(fc.plots.audit(run), name.lower(), "What moves the decisions, against what is mentioned")
    case = next(record for record in run.rationales if record.overall in ("first", "second"))
    parts = run.audit.explain(case.first, case.second)
    page.text(f"The first decision, `{case.first}` against `{case.second}`, went to the {case.overall}:")
    rest = pd.Series({"(the rest)": parts.iloc[5:].sum(), "(total)": parts.sum()})
    page.table(pd.concat([parts.head(5), rest]).rename_axis("Part").to_frame("Log odds for the first"), 2)
