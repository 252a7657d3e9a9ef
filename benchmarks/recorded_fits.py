"""The default fit on a model's recorded answers: python -m benchmarks.recorded_fits

Levels are measured against the letters' dials and against people's scores of the essays. The level term is
measured by the log loss of held-out open comparisons, without ratings.
"""

from pathlib import Path

import pandas as pd

import featurechoice as fc
from benchmarks.common import print_table, quiet_fit
from benchmarks.corpora import DIMENSIONS
from featurechoice.data.codebook import read_codebook
from featurechoice.data.ratings import read_ratings
from featurechoice.data.rationales import read_rationales
from featurechoice.data.verdicts import build_verdicts
from featurechoice.pipeline.demo import RECORDINGS
from paper_repro.metrics import correlations, target_dials
from paper_repro.recording import SHIPPED

FUSED_LETTERS, ESSAYS = Path(__file__).parent / "recordings" / "letters-fused", SHIPPED / "essays"


def verdicts_of(folder: Path) -> pd.DataFrame:
    table = build_verdicts(
        read_rationales(folder / "rationales.jsonl"), read_codebook(folder / "codebook.csv")
    )
    return table.drop(columns="overall")


def accuracy(name: str, folder: Path, truth: pd.DataFrame) -> dict[str, object]:
    ratings = read_ratings(folder / "ratings.csv")
    run = quiet_fit(verdicts_of(folder), ratings=ratings)[0]
    tables = {
        "Ratings alone": ratings.set_index("id").reindex(columns=run.scores.columns),
        "Levels": run.levels,
        "Scores": run.scores,
    }
    return {"Corpus": name} | {
        kind: f"{correlations(table, truth).max().mean():.3f}" for kind, table in tables.items()
    }


def level_term(name: str, folder: Path) -> dict[str, object]:
    verdicts = verdicts_of(folder)
    verdicts = verdicts[verdicts.get("mode", pd.Series("open", verdicts.index)) == "open"]
    fits = {
        "with": quiet_fit(verdicts, keep_all=True)[0],
        "without": quiet_fit(verdicts, keep_all=True, channels=[fc.Citation(reads_total=False), fc.Winner()])[
            0
        ],
    }
    table, cells = fc.compare_fits(fits), len(verdicts) * fits["with"].scores.shape[1]
    loss, error = -table["elpd"] / cells, table["difference_se"].max() / cells
    change = f"{100 * (loss['with'] / loss['without'] - 1):+.1f} ± {100 * error / loss['without']:.1f}"
    return {
        "Corpus": name,
        "Without the term": f"{loss['without']:.4f}",
        "With it": f"{loss['with']:.4f}",
        "Change, %": change,
    }


if __name__ == "__main__":
    people = pd.read_csv(ESSAYS / "labels.csv", index_col="id", dtype={"id": str})[DIMENSIONS]
    print_table(level_term(*corpus) for corpus in (("Essays", ESSAYS), ("Letters", RECORDINGS / "pairwise")))
    print_table(
        accuracy(*corpus)
        for corpus in (("Letters", FUSED_LETTERS, target_dials()), ("Essays", ESSAYS, people))
    )
