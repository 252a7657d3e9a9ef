"""Read the ChangeMyView pairs of Tan et al. (2016), without the edits that give the winner away."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from paper_repro.sources import read_source

TRAINING_PAIRS = 400
FIELDS = ["pair", "post", "title", "post_text", "winner_root", "loser_root"]
# "EDIT 2:", "**Update** -" and the like anywhere, or a line that starts with the word.
EDIT = re.compile(
    r"(?im)^[^\w\n]*(?:edit(?:ed|s)?|update)(?![a-z])"
    r"|[*_\[(]*\b(?:edit(?:ed|s)?|update)[ _#]*\d*[*_ ]*(?::|-+ )"
    r"|(?-i:\b(?:EDIT|UPDATE))"
)
# Some posters add who earned a delta, the forum's award, without calling it an edit.
AWARD = re.compile(r"(?ims)^[^\n]*(?:\bdeltas?\b|[\u2206\u0394]).*")


@dataclass(frozen=True)
class Corpus:
    """`pairs`: pair, post, split, title, post_text, winner, loser. `replies`: title and text, by id."""

    pairs: pd.DataFrame
    replies: pd.DataFrame

    def items(self, ids: pd.Index) -> pd.Series:
        """What a judge or rater reads: the reply under the title that it answers."""
        chosen = self.replies.loc[ids]
        return "View: " + chosen.title + "\n\nReply:\n" + chosen.text


def strip_edits(text: str) -> str:
    """Cut a text at its first edit. Edits put above the text cost only their own paragraphs."""
    text = text.strip()
    while EDIT.match(text):
        text = text.partition("\n")[2].strip()
    return EDIT.split(text, maxsplit=1)[0].strip()


def read_corpus(folder: Path) -> Corpus:
    """Reply ids are drawn at random, so neither an id nor the order of ids says who won."""
    training = read_source(folder / "train_pairs.jsonl", FIELDS).head(TRAINING_PAIRS).assign(split="training")
    pairs = pd.concat(
        [training, read_source(folder / "heldout_pairs.jsonl", FIELDS).assign(split="heldout")],
        ignore_index=True,
    )
    sides = {side: pairs[["post", "title", f"{side}_root"]] for side in ("winner", "loser")}
    sides = {side: table.set_axis(["post", "title", "root"], axis=1) for side, table in sides.items()}
    replies = pd.concat(sides.values()).drop_duplicates(["post", "root"]).sample(frac=1, random_state=0)
    replies["id"] = [f"r{n:04d}" for n in range(len(replies))]
    for side, table in sides.items():
        pairs[side] = table.merge(replies, on=["post", "root"], how="left")["id"]
    replies["text"] = replies.root.map(strip_edits)
    pairs["post_text"] = [AWARD.sub("", strip_edits(post)).strip() for post in pairs.post_text]
    return Corpus(
        pairs.drop(columns=["winner_root", "loser_root"]), replies.set_index("id")[["title", "text"]]
    )


def split(pairs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training pairs and the held-out pairs."""
    return pairs[pairs.split == "training"], pairs[pairs.split == "heldout"]


def reply_ids(pairs: pd.DataFrame) -> pd.Index:
    return pd.Index(sorted({*pairs.winner, *pairs.loser}), name="id")


def halves(pairs: pd.DataFrame) -> tuple[pd.Index, pd.Index]:
    """Two shuffled sets of replies, with the replies of every pair on opposite sides.

    The coin is tossed per post, because pairs of one post can share a reply.
    """
    posts, names = pd.factorize(pairs.post)
    heads = np.random.default_rng(1).random(len(names))[posts] < 0.5
    one, other = np.where(heads, pairs.winner, pairs.loser), np.where(heads, pairs.loser, pairs.winner)
    return pd.Index(np.unique(one), name="id"), pd.Index(np.unique(other), name="id")
