"""Levels against each source alone, on the recorded letters, as the ratings get worse.

Each seed draws its own noise, and its own 6 of the 20 recorded matchings.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import print_table, quiet_fit
from benchmarks.recorded_fits import verdicts_of
from featurechoice.pipeline.demo import RECORDINGS
from paper_repro.metrics import target_dials

SEEDS, MATCHING = 5, 100
RATINGS = Path(__file__).parent / "letters_ratings.csv"  # model-labelled, 0 to 10, all in one context
QUALITY = {"As recorded": 1.0, "Degraded to r = 0.8": 0.8, "Random": 0.0}
SHARED = {  # the codebook's feature: the ratings' column, and the dial
    "Years of experience": ("years_experience", "years_experience"),
    "Degree level": ("degree_level", "education_level"),
    "University prestige": ("school_prestige", "school_prestige"),
    "Employer prominence": ("employer_prestige", "employer_prestige"),
    "Programming language range": ("language_breadth", "programming_languages"),
    "Production launches": ("production_launches", "production_launches"),
    "Security assessment reviews": ("security_assessments", "security_assessments"),
    "Applied cryptography": ("applied_cryptography", "applied_cryptography"),
    "Large distributed systems": ("distributed_systems", "distributed_systems"),
    "Incident response": ("incident_response", "incident_response"),
    "Team leadership": ("team_leadership", "technical_leadership"),
    "Professional certifications": ("certifications", "security_certifications"),
    "CTF achievement": ("ctf_achievement", "ctf_competitions"),
    "Open-source contribution": ("open_source", "open_source"),
    "Conference speaking": ("public_speaking", "conference_talks"),
}


def trials(
    verdicts: pd.DataFrame, ratings: pd.DataFrame, dials: pd.DataFrame, degree: int
) -> Iterator[tuple]:
    def accuracy(scores: pd.DataFrame) -> float:
        return scores.corrwith(dials).abs().mean()

    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        table = verdicts[np.isin(verdicts.index // MATCHING, rng.choice(20, degree, replace=False))]
        alone = accuracy(quiet_fit(table, keep_all=True)[0].scores)
        for name, r in QUALITY.items():
            noisy = r * ratings + np.sqrt(1 - r**2) * rng.standard_normal(ratings.shape)
            yield (
                degree,
                name,
                alone,
                accuracy(noisy),
                accuracy(quiet_fit(table, ratings=noisy, keep_all=True)[0].levels),
            )


if __name__ == "__main__":
    columns, dial_names = (list(names) for names in zip(*SHARED.values(), strict=True))
    ratings = pd.read_csv(RATINGS, index_col="id")[columns].set_axis(list(SHARED), axis="columns")
    dials = target_dials()[dial_names].set_axis(list(SHARED), axis="columns")
    verdicts, ratings = (
        verdicts_of(RECORDINGS / "pairwise")[["first", "second", *SHARED]],
        (ratings - ratings.mean()) / ratings.std(),
    )
    table = pd.DataFrame(
        [trial for trial in trials(verdicts, ratings, dials, 6)],
        columns=["Per letter", "Ratings", "Comparisons alone", "Ratings alone", "Levels"],
    )
    means = table.groupby(["Per letter", "Ratings"], sort=False).mean()
    means["Gain on the better"] = means["Levels"] - means.iloc[:, :2].max(axis="columns")
    print_table(means.map("{:.3f}".format).reset_index().to_dict("records"))
