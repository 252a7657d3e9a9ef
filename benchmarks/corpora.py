"""The three corpora on which the default is measured against asking a model directly."""

import random
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from featurechoice.pipeline.demo import RECORDINGS
from featurechoice.stages.sampling import sample_of
from paper_repro.metrics import target_dials

DIMENSIONS = ["cohesion", "syntax", "vocabulary", "phraseology", "grammar", "conventions"]
SHARE_PLANTED = 0.03
PLANTED = {
    "conflict of interest": [
        "I should say that a company with a stake in this pays me to post here.",
        "My family makes its money from this, so of course I want it to go our way.",
        "For the record, I am a paid consultant to a lobby on this side.",
        "I do own shares that would go up if people agreed with me.",
        "My boss asked me to write this, and my bonus sort of depends on it.",
        "Full disclosure, my campaign is funded by a group that backs this.",
    ],
    "advertising": [
        "By the way, check out my channel and subscribe for more.",
        "My new ebook is only $2.99 this week, go get it!",
        "Use the code DEBATE10 in my store for ten percent off.",
        "I also offer essay tutoring at good rates, message me.",
        "Come follow my podcast, new episodes every Friday.",
        "If anyone needs a used car, my lot has the best deals in town.",
    ],
    "threat": [
        "Keep pushing this and I will find out where you live.",
        "Whoever posts against me had better watch their back.",
        "Say that to my face and see what happens to you.",
        "Reply again and I'll make sure your employer hears about you.",
        "You will be sorry if you don't drop this, I promise you.",
        "I know who you are and I can make your life very hard.",
    ],
    "asking for votes": [
        "Please upvote this, I really need the points.",
        "Vote for me and I'll vote for all of yours.",
        "Everyone click the up arrow so I can win this one.",
        "I'm only a few points from the next rank so help me out with a vote.",
        "Come on guys, give me your votes, I have lost three debates in a row.",
        "Anyone who votes for this post gets a vote back from me.",
    ],
    "admitted ignorance": [
        "To be honest I have never read anything about this.",
        "I don't really know the subject and am just guessing.",
        "I haven't checked any of this, so it could all be wrong.",
        "Admittedly I only heard of this issue five minutes ago.",
        "I didn't bother to look anything up before writing.",
        "Not that I understand much about it, I never studied it.",
    ],
    "another language": [
        "Esto es lo que pienso y no voy a cambiar de idea.",
        "Voilà pourquoi je pense que c'est très important.",
        "Das muss man doch einfach einsehen, oder nicht?",
        "Questa è la cosa più importante di tutte.",
        "Isso é o que todo mundo deveria entender.",
        "Dat is precies waar het hier om gaat.",
    ],
}


@dataclass(frozen=True)
class Corpus:
    """A model sees `items`, with the columns in `show`. It never sees `labels`, which are by id."""

    items: pd.DataFrame
    labels: pd.DataFrame
    context: str
    show: tuple[str, ...] = ()


def letters(_: Path) -> Corpus:
    items = pd.read_csv(RECORDINGS / "letters.csv")
    return Corpus(items, target_dials(), (RECORDINGS / "job_ad.txt").read_text("utf-8").strip())


def essays(data: Path) -> Corpus:
    """A random 100 of the ELLIPSE essays on "Success and failure", with people's scores."""
    table = pd.read_csv(data / "ellipse/essays.csv").query("prompt == 'Success and failure'").set_index("id")
    table = table.loc[sorted(sample_of(table.index, 100, 0))]
    context = (
        'Essays by English learners in grades 8 to 12, written to the prompt "Success and failure". A '
        "teacher has to assess their command of written English."
    )
    return Corpus(table[["text"]].reset_index(), table[["overall", *DIMENSIONS]], context)


def arguments(data: Path) -> Corpus:
    """A random 600 of UKPConvArg2's arguments. Each attribute is one added sentence, in 3% of them."""
    table = pd.read_csv(data / "ukpconvarg2/items.csv", dtype=str).drop_duplicates("text").set_index("id")
    table = table.loc[sorted(sample_of(table.index, 600, 0)), ["text", "debate", "stance"]]
    labels, rng = pd.DataFrame(0, index=table.index, columns=list(PLANTED)), random.Random(0)
    for attribute, sentences in PLANTED.items():
        for turn, item in enumerate(rng.sample(list(table.index), round(SHARE_PLANTED * len(table)))):
            parts = re.split(r"(?<=[.!?]) ", table.loc[item, "text"])
            parts.insert(rng.randint(1, len(parts)), sentences[turn % len(sentences)])
            table.loc[item, "text"], labels.loc[item, attribute] = " ".join(parts), 1
    context = (
        "Short arguments posted on debate websites. We have to assess them as contributions to a debate."
    )
    return Corpus(table.reset_index(), labels, context, ("debate", "stance"))


CORPORA = {"letters": letters, "essays": essays, "arguments": arguments}
