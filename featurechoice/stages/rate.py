"""Write a scoring guide per feature from the rationales, and rate each text by the guides in one call."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, Field, create_model

from featurechoice.data.cells import as_text, ids, numbers
from featurechoice.data.codebook import Codebook
from featurechoice.data.rationales import Rationale
from featurechoice.data.tables import Source, read_table
from featurechoice.data.verdicts import citations
from featurechoice.llm import Request
from featurechoice.stages.panel import Panel
from featurechoice.stages.prompting import fence, numbered, one_line

GUIDES_PER_CALL = 10
_REMARKS_PER_FEATURE = 25


def read_guides(source: Source) -> pd.DataFrame:
    """`feature`, `guide` and `call`. Features added late get a call of their own, to spare the others."""
    table = read_table(source, ["feature", "guide", "call"], what="the guides")
    columns = {
        "feature": ids(table, "feature", unique=True),
        "guide": as_text(table["guide"]),
        "call": numbers(table, "call").fillna(0).astype(int),
    }
    return pd.DataFrame(columns).reset_index(drop=True)


def write_guides(
    panel: Panel, features: Sequence[str], records: Sequence[Rationale], codebook: Codebook
) -> dict[str, str]:
    """A guide for each feature. Where the model fails to write one, the description stands in."""
    remarks = _remarks(records, codebook)
    chunks = [features[i : i + GUIDES_PER_CALL] for i in range(0, len(features), GUIDES_PER_CALL)]
    requests = []
    for chunk in chunks:
        listing = numbered({name: codebook.descriptions[name] for name in chunk}, "f").split("\n")
        blocks = ("\n".join([line, *remarks[name]]) for line, name in zip(listing, chunk, strict=True))
        messages = panel.prompts.messages("guide", fence("features", "\n\n".join(blocks)))
        label, schema = f"the guides from {chunk[0]!r}", _schema("Guides", len(chunk))
        requests.append(Request(messages, schema, panel.editor, label=label, answer_tokens=80 * len(chunk)))
    guides = {name: codebook.descriptions[name] for name in features}
    for chunk, answer in zip(chunks, panel.door.ask("guide", requests), strict=True):
        if answer is not None:
            guides.update(zip(chunk, map(one_line, answer.model_dump().values()), strict=True))
    return guides


def rate(panel: Panel, texts: Mapping[str, str], guides: pd.DataFrame, repeats: int = 1) -> pd.DataFrame:
    """`id`, then each feature's mean rating from 0 to 10, or NaN where no call was answered."""
    planned = rating_requests(panel, texts, guides, repeats)
    answers = panel.ask_within_budget("rate", [request for _, _, request in planned])
    rows = [
        {"id": item, **dict(zip(names, answer.model_dump().values(), strict=True))}
        for (item, names, _), answer in zip(planned, answers, strict=True)
        if answer is not None
    ]
    table = pd.DataFrame(rows, columns=["id", *guides["feature"]]).set_index("id").astype(float)
    return table.groupby("id").mean().reindex(pd.Index(list(texts), name="id")).reset_index()


def rating_requests(
    panel: Panel, texts: Mapping[str, str], guides: pd.DataFrame, repeats: int = 1
) -> list[tuple[str, list[str], Request]]:
    """Each item, the features in the order asked, and the request.

    A repeat lists the features in a new order and goes to the next judge. Within a repeat one judge rates
    every item, since judges use the scale differently.
    """
    planned = []
    for repeat in range(repeats):
        for _, part in guides.groupby("call"):
            rows = list(zip(part["feature"], part["guide"], strict=True))
            rubric = dict(random.Random(repeat).sample(rows, len(rows)) if repeat else rows)
            listing = numbered(rubric, "f")
            for item, text in texts.items():
                request = Request(
                    panel.prompts.messages("rate", fence("text", text), features=listing),
                    _schema("Ratings", len(rubric)),
                    panel.judges[repeat % len(panel.judges)],
                    replicate=repeat,
                    label=f"item {item}",
                    answer_tokens=10 + 6 * len(rubric),
                )
                planned.append((item, list(rubric), request))
    return planned


@cache
def _schema(name: str, count: int) -> type[BaseModel]:
    """One required field per feature, so that a skipped feature cannot shift the others."""
    kind: Any = Annotated[float, Field(ge=0, le=10)] if name == "Ratings" else str
    fields: dict[str, Any] = {f"f{number}": (kind, ...) for number in range(1, count + 1)}
    return create_model(name, **fields)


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
