"""The tests' scripted judge, with more features, and with texts, guides and quotations of a real length.

It is a script, not a language model. The lengths are those of the recorded run on essays.
"""

import json

import pandas as pd

from tests import scripted

GUIDE_CHARACTERS = 280
PASSAGE = "and so it goes on for a few words more"


def corpus(texts: int, features: int, characters: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Items and their true scores. The judge finds one feature more, which is noise."""
    for name in (f"trait_{number}" for number in range(len(scripted.PHRASES), features)):
        scripted.PHRASES[name], scripted.MEANING[name] = {name: 1}, (name, 1)
    items, truth = scripted.planted(texts)
    return items.assign(text=(items["text"] + f" {PASSAGE} ").str.ljust(characters, "x")), truth


def answer(messages: list[dict[str, str]]) -> str:
    reply = json.loads(scripted.answer(messages))
    for feature in reply.get("features", []):
        feature["guide"] = feature["guide"].ljust(GUIDE_CHARACTERS, ".")
        feature["description"] = feature["description"].ljust(100, ".")
    for found in reply.get("quotes", []):
        found["quote"] = PASSAGE
    return json.dumps(reply)
