"""Group the judge's phrases on this machine, with no model call."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from featurechoice.data.codebook import Codebook
from featurechoice.data.rationales import Rationale, phrase_counts
from featurechoice.stages.embed import embed


def group_locally(rationales: Sequence[Rationale], *, seed: int = 0) -> Codebook:
    counts = phrase_counts(rationales)
    phrases = [phrase for phrase, _ in counts.most_common()]
    vectors, weights = embed(phrases), np.array([counts[phrase] for phrase in phrases])
    seeds = vectors[:4000]
    labels = fcluster(linkage(seeds, "average", "cosine"), 0.6, "distance") if len(seeds) > 1 else np.ones(1)
    sizes = {label: weights[:4000][labels == label].sum() for label in set(labels)}
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:40]
    centres = np.array([weights[:4000][labels == label] @ seeds[labels == label] for label in largest])
    nearest = (vectors @ centres.T / np.linalg.norm(centres, axis=1)).argmax(axis=1)
    names: dict[int, str] = {}
    return Codebook.build(
        (p, names.setdefault(c, p.capitalize())) for p, c in zip(phrases, nearest, strict=True)
    )
