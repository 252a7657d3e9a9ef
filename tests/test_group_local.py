"""Grouping without a model, on a simulated judge whose phrases have known meanings."""

import random

import huggingface_hub
import numpy as np
import pytest

import featurechoice as fc
from featurechoice.data.codebook import fold_of
from featurechoice.data.rationales import phrase_counts, read_rationales
from featurechoice.data.verdicts import build_verdicts
from featurechoice.errors import FeatureChoiceWarning, InputError
from featurechoice.stages import embed
from featurechoice.stages.group_local import group_locally

# "dull" and "hurried" are no flaw words to the grouping: only their verdicts give them away.
WORDINGS = [
    {"correct spelling": 1, "spelling errors": -1, "good spelling": 1},
    {"lively tone": 1, "dull tone": -1, "lively voice": 1},
    {"patient explanation": 1, "hurried explanation": -1, "step-by-step explanation": 1},
]
VERDICTS, TRUTH = fc.simulate(60, 3, 16, spread=3, gamma=-2)


def rationales(coin=None):
    rng, records = random.Random(0), []
    for first, second, *cells in VERDICTS.itertuples(index=False):
        differences = []
        for wordings, cell in zip(WORDINGS, cells, strict=True):
            phrase, sign = rng.choice(list(wordings.items()))
            won = coin.choice([1, -1]) if coin else cell * sign
            if cell:
                differences.append({"feature": phrase, "winner": "first" if won > 0 else "second"})
        records.append({"first": first, "second": second, "differences": differences})
    return records


def test_phrases_with_the_same_winners_merge_and_opposite_ones_get_opposite_signs():
    records = rationales()
    for record, phrase in zip(
        records, ["Lively tone and correct spelling", "typos in spelling"], strict=False
    ):
        record["differences"].append({"feature": phrase, "winner": "first"})
    records = read_rationales(records)
    book = group_locally(records)
    assert len(book.features) == 3
    for wordings in WORDINGS:
        assert len({(f, s * sign) for p, sign in wordings.items() for f, s in book.place(p)}) == 1
    assert set(book.place("lively tone and correct spelling")) == {
        *book.place("lively tone"),
        *book.place("correct spelling"),
    }
    assert book.place("typos in spelling") == book.place("spelling errors")
    assert all(book.place(phrase) for phrase in phrase_counts(records))
    assert group_locally(records[::-1]) == book


def test_no_comparison_informs_the_placing_of_its_own_phrases():
    """On coin flips the placings hang on chance, so any leak would show."""
    records, others = (read_rationales(rationales(random.Random(seed))) for seed in (1, 2))
    true = read_rationales(rationales())
    phrases = sorted(phrase_counts(records))

    def placings(own, rest):
        mixed = [a if fold_of(a.first, a.second) == 1 else b for a, b in zip(own, rest, strict=True)]
        book = group_locally(mixed)
        return [book.place(phrase, 1) for phrase in phrases]

    assert placings(records, others) == placings(true, others) != placings(records, true)


def test_a_coin_flipping_judge_yields_no_feature_and_refit_reads_the_folds_back(tmp_path):
    records = read_rationales(rationales(random.Random(3)))
    with pytest.warns(FeatureChoiceWarning, match="No feature passed"):
        run = fc.analyze(records, out=tmp_path)
        (tmp_path / "verdicts.csv").unlink()
        again = fc.refit(tmp_path)
    assert run.scores.columns.empty
    assert again.verdicts.equals(run.verdicts)
    assert run.verdicts.equals(build_verdicts(records, group_locally(records))[run.verdicts.columns])


def test_one_phrase_is_enough():
    record = {"first": "a", "second": "b", "differences": [{"feature": "use of SQL", "winner": "first"}]}
    assert group_locally(read_rationales([record])).features == ["Use of SQL"]


def test_embeddings_keep_their_order_and_can_come_from_a_folder(monkeypatch):
    texts = ["a long sentence about cats and kittens", "tax law", "cats"]
    vectors = fc.embed(texts)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    assert vectors[0] @ vectors[2] > vectors[1] @ vectors[2] + 0.2
    monkeypatch.setenv(embed.FOLDER_VARIABLE, str(embed._downloaded()[0].parent))
    monkeypatch.setattr(embed, "MODEL", "not/used")
    np.testing.assert_allclose(fc.embed(texts[1:2])[0], vectors[1], atol=1e-5)


def test_a_model_that_cannot_be_had_is_explained(monkeypatch, tmp_path):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(InputError, match=r"Cannot download .* FEATURECHOICE_EMBEDDER"):
        fc.embed(["a"])
    with pytest.raises(InputError, match=r"needs tokenizer\.json"):
        fc.embed(["a"], embedder=tmp_path)


def test_a_phrase_that_only_the_judges_own_reasons_hold_is_placed():
    records = rationales()
    records[0]["stated"] = [{"feature": "knowledge of astronomy", "winner": "first"}]
    assert "knowledge of astronomy" in group_locally(read_rationales(records))
