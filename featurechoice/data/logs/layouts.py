"""The layouts in which other tools save their judgments. Each turns one row into battles.

A reader raises ValueError for a row that it cannot understand, and the caller adds the place.
"""

import json
import re
from collections.abc import Callable, Mapping
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from featurechoice.data.logs.battles import Answer, Battle, joined, label, plain

Row = Mapping[str, Any]

_ALPACA_NAMES = '(The text shown first is called "m" here, and the text shown second "M".) '
_QUESTION = re.compile(
    r"\[User Question\]\n(.*?)\n\n\[The Start of (?:Reference|Assistant A's) Answer\]", re.S
)
_ANSWER = r"\[The Start of Assistant {0}'s Answer\]\n(.*)\[The End of Assistant {0}'s Answer\]"
_DIALOGUE = (
    r"<\|The Start of Assistant {0}'s Conversation with User\|>(.*)"
    r"<\|The End of Assistant {0}'s Conversation with User\|>"
)
_ASSISTANT = "\n\nAssistant:"


def _alpaca_eval(row: Row) -> list[Battle]:
    """`output_1` is the baseline, not the answer shown first: only `referenced_models` tells the order."""
    first, second = (Answer(label(row, f"generator_{n}"), plain(row[f"output_{n}"])) for n in (1, 2))
    winner = None
    if given := label(row, "preference"):
        preference = pd.to_numeric(given.replace(",", "."), errors="coerce") or 1.5  # 0 was once a draw
        if not 1 <= preference <= 2:
            raise ValueError(f"'preference' is {given!r}, but should be a number from 1 to 2")
        winner = "tie" if preference == 1.5 else "first" if preference < 1.5 else "second"
    names, completion = (_nested(row.get(key)) for key in ("referenced_models", "raw_completion"))
    shown_first = names.get("m") if isinstance(names, Mapping) else None
    known = shown_first in ("output_1", "output_2")
    reason = label(completion, "concise_explanation") if known and isinstance(completion, Mapping) else None
    prompt = "\n\n".join(filter(None, [plain(row["instruction"]), plain(row.get("input"))]))
    battle = Battle(prompt, first, second, winner, known, judge=label(row, "annotator"))
    battle = battle._replace(reason=reason and _ALPACA_NAMES + reason)
    return [battle.swapped() if shown_first == "output_2" else battle]


def _mt_bench(row: Row) -> list[Battle]:
    """Game 2 shows the answers in the other order, but its winner too is named by model, not by position."""
    prompt, texts = _mt_bench_texts(plain(row.get("g1_user_prompt")))
    first, second = (Answer(label(row, f"model_{n}"), text) for n, text in enumerate(texts, 1))
    judge = _nested(row.get("judge"))
    judge = plain(judge[0] if isinstance(judge, list) and judge else judge) or None
    turn, question = label(row, "turn"), label(row, "question_id")
    if question and turn not in (None, "1"):
        question += f".{turn}"
    games = []
    for game in ("g1", "g2"):
        winner = _winner(row, f"{game}_winner", "model_1", "model_2")
        reason = label(row, f"{game}_judgment") if winner else None
        games.append(Battle(prompt, first, second, winner, True, question, judge, reason))
    return [games[0], games[1].swapped()]


def _mt_bench_texts(shown: str) -> tuple[str | None, list[str | None]]:
    answers = [re.search(_ANSWER.format(side), shown, re.S) for side in "AB"]
    if (question := _QUESTION.search(shown)) and answers[0] and answers[1]:
        return question[1].strip(), [answers[0][1].strip(), answers[1][1].strip()]
    dialogues = [re.search(_DIALOGUE.format(side), shown, re.S) for side in "AB"]
    if not (dialogues[0] and dialogues[1]):
        return None, [None, None]
    turns = [
        [turn.strip() for turn in re.split(rf"\n### (?:User|Assistant {side}):\n", dialogue)[1:]]
        for side, dialogue in (("A", dialogues[0][1]), ("B", dialogues[1][1]))
    ]
    return joined(turns[0][::2]), [joined(side[1::2]) for side in turns]


def _arena(row: Row) -> list[Battle]:
    turn, question = label(row, "turn"), label(row, "question_id")
    last = int(turn) if turn and turn.isdecimal() else None
    prompt, answers = plain(_nested(row.get("prompt"))) or None, []
    for side in "ab":
        messages = _messages(row, f"conversation_{side}")
        asked = [text for role, text in messages if role == "user"][:last]
        said = [text for role, text in messages if role == "assistant"][:last]
        prompt = joined(asked) or prompt
        answers.append(Answer(label(row, f"model_{side}"), joined(said) if messages else None))
    if question and last and last > 1:
        question += f".{last}"
    winner = _winner(row, "winner", "model_a", "model_b")
    return [Battle(prompt, answers[0], answers[1], winner, True, question, label(row, "judge"))]


def _preferences(row: Row) -> list[Battle]:
    """What the two sides share at their start is the prompt."""
    key = next(
        (key for key in ("prompt", "question", "instruction", "input") if plain(row.get(key))), "prompt"
    )
    prompt, values = plain(row.get(key)), [_nested(row[side]) for side in ("chosen", "rejected")]
    if any(isinstance(value, list) and value and isinstance(value[0], Mapping) for value in values):
        sides = [_messages(row, side) for side in ("chosen", "rejected")]
        shared = _shared_start(sides[0][:-1], sides[1][:-1])
        if len(shared) > 1:
            prompt = "\n\n".join(f"{role}: {text}" for role, text in shared)
        prompt = prompt or "".join(text for _, text in shared)
        texts = [joined([text for role, text in side[len(shared) :] if role != "user"]) for side in sides]
    else:
        texts = [plain(row[side]) for side in ("chosen", "rejected")]
        start, marker, _ = _shared_start(texts[0], texts[1]).rpartition(_ASSISTANT)
        prompt, texts = start or prompt, [text[len(start + marker) :].strip() for text in texts]
    chosen, rejected = (
        Answer(label(row, f"{side}_model") or label(row, f"{side}-model"), text)
        for side, text in zip(("chosen", "rejected"), texts, strict=True)
    )
    return [Battle(prompt or None, chosen, rejected, "first", order_known=False)]


def _shared_start(one: Any, other: Any) -> Any:
    return one[: sum(takewhile(bool, map(eq, one, other)))]


def _winner(row: Row, key: str, first: str, second: str) -> str | None:
    given = (label(row, key) or "error").lower()
    if given.startswith("tie") or given == "both_bad":
        return "tie"
    if given not in (first, second, "error"):
        raise ValueError(f"{key!r} is {given!r:.40}, but should be {first}, {second} or tie")
    return {first: "first", second: "second"}.get(given)


def _messages(row: Row, key: str) -> list[tuple[str, str]]:
    value = _nested(row.get(key))
    if not isinstance(value, list) and not label(row, key):
        return []
    if not isinstance(value, list) or not all(isinstance(m, Mapping) and "role" in m for m in value):
        raise ValueError(f"{key!r} should be a JSON list of messages, each with a 'role' and a 'content'")
    return [(plain(message["role"]).lower(), plain(message.get("content"))) for message in value]


def _nested(value: Any) -> Any:
    """A table holds a list or an object as JSON text (CSV) or as an array (Parquet)."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        try:
            return json.loads(value)
        except json.JSONDecodeError:
            return value
    return value.tolist() if isinstance(value, np.ndarray) else value


class Layout(NamedTuple):
    name: str
    keys: tuple[str, ...]
    battles: Callable[[Row], list[Battle]]


LAYOUTS = (
    Layout("AlpacaEval annotations", ("instruction", "output_1", "output_2", "preference"), _alpaca_eval),
    Layout("MT-Bench pairwise judgments", ("model_1", "model_2", "g1_winner", "g2_winner"), _mt_bench),
    Layout("Arena battles", ("model_a", "model_b", "winner"), _arena),
    Layout("a preference set", ("chosen", "rejected"), _preferences),
)
