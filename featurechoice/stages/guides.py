"""Write scoring guides with texts in view, for features that did not come from the rubric's author."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd
from pydantic import BaseModel

from featurechoice.data.codebook import Codebook
from featurechoice.data.guides import GUIDE_COLUMNS
from featurechoice.data.rationales import Rationale
from featurechoice.data.verdicts import citations
from featurechoice.llm import Request
from featurechoice.stages.panel import ModelPanel
from featurechoice.stages.prompting import excerpts, fence, numbered, numbered_schema, one_line, quoted_from
from featurechoice.stages.sampling import varied_sample

GUIDES_PER_CALL = 10
CHARACTERS_IN_VIEW = 20_000
TOKENS_PER_GUIDE = 110
_REMARKS_PER_FEATURE = 25
_LONGEST_EXAMPLE = 120


class LevelExample(BaseModel):
    level: int
    quote: str


class WrittenGuide(BaseModel):
    guide: str
    examples: list[LevelExample] = []

    def verified(self, texts: Sequence[str]) -> dict[str, str]:
        """The guide's cells in guides.csv. An example that stands in none of the texts is left out."""
        shown = []
        for example in sorted(self.examples[:2], key=lambda example: example.level):
            passage = next(filter(None, (quoted_from(text, example.quote) for text in texts)), "")
            if 0 < len(passage) <= _LONGEST_EXAMPLE and 0 <= example.level <= 10:
                shown.append(f'{example.level}: "{one_line(passage)}"')
        return {"guide": one_line(self.guide), "examples": "; ".join(shown)}


def texts_in_view(texts: Iterable[str], characters: int) -> str:
    return "\n\n".join(fence("text", text) for text in excerpts(texts, characters))


def write_guides(
    panel: ModelPanel,
    features: Sequence[str],
    records: Sequence[Rationale],
    codebook: Codebook,
    texts: Mapping[str, str],
) -> pd.DataFrame:
    """Rows of guides.csv, with `call` 0. Where the model fails to write a guide, the description stands in.

    The model sees what the judge said of each feature, and a sample of `texts`.
    """
    remarks, plain = _remarks(records, codebook), panel.prompts.format == 1
    cited = [texts[item] for r in records[:500] for item in (r.first, r.second) if item in texts]
    sample = [] if plain else [texts[item] for item in varied_sample(texts, 60, 0)]
    chunks = [features[i : i + GUIDES_PER_CALL] for i in range(0, len(features), GUIDES_PER_CALL)]
    requests = []
    for chunk in chunks:
        listing = numbered({name: codebook.descriptions[name] for name in chunk}, "f").split("\n")
        blocks = ("\n".join([line, *remarks[name]]) for line, name in zip(listing, chunk, strict=True))
        parts = [fence("features", "\n\n".join(blocks)), texts_in_view(sample, CHARACTERS_IN_VIEW)]
        requests.append(
            Request(
                panel.prompts.messages("guide", "\n\n".join(parts).strip()),
                numbered_schema("Guides", len(chunk), str if plain else WrittenGuide),
                panel.editor,
                label=f"the guides from {chunk[0]!r}",
                answer_tokens=TOKENS_PER_GUIDE * len(chunk),
            )
        )
    rows = {name: {"guide": codebook.descriptions[name], "examples": ""} for name in features}
    for chunk, answer in zip(chunks, panel.door.ask("guide", requests), strict=True):
        for name, (_, written) in zip(chunk, answer or (), strict=False):
            rows[name] = (WrittenGuide(guide=written) if plain else written).verified(sample + cited)
    return pd.DataFrame([{"feature": name, **rows[name], "call": 0} for name in rows], columns=GUIDE_COLUMNS)


def _remarks(records: Sequence[Rationale], codebook: Codebook) -> dict[str, list[str]]:
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for record in records:
        for feature, _, difference in citations(record, codebook) if record.mode != "asked" else ():
            remark = ": ".join(filter(None, [difference.feature, difference.evidence]))
            found[feature][f"- {one_line(remark)[:200]}"] = None
    return {
        name: random.Random(0).sample(list(found[name]), min(len(found[name]), _REMARKS_PER_FEATURE))
        for name in codebook.features
    }
