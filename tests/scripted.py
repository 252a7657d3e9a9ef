"""A scripted judge with planted features. It is a simulation, not a language model.

It answers every stage from the messages alone, and the same messages always get the same answer.
"""

import json
import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import featurechoice as fc
from featurechoice.errors import Paused
from featurechoice.stages.prompting import read_prompts

# Each feature's phrases with their signs. No open comparison ever mentions HIDDEN.
PHRASES = {
    "warmth": {"warmth": 1, "friendly tone": 1, "cold manner": -1},
    "accuracy": {"accuracy": 1, "correct facts": 1, "factual errors": -1},
    "humour": {"humour": 1, "jokes": 1, "playful wit": 1},
    "patience": {"patience": 1, "calm pacing": 1},
}
HIDDEN = "patience"
NOISE = "sparkle"  # Cited at random: the screen should drop it.
MEANING = {phrase: (name, sign) for name, phrases in PHRASES.items() for phrase, sign in phrases.items()}
MEANING[NOISE] = (NOISE, 1)
_PROMPTS = read_prompts()


def planted(count=30, seed=0):
    """Items (`id`, `text`) whose texts spell out their true scores, and those scores by id."""
    values = np.random.default_rng(seed).normal(0, 2, (count, len(PHRASES))).round(2)
    truth = pd.DataFrame(values, index=[f"t{i:04}" for i in range(count)], columns=list(PHRASES))
    texts = [" ".join(f"{name}={value}" for name, value in row.items()) for _, row in truth.iterrows()]
    return pd.DataFrame({"id": truth.index, "text": texts}), truth


def stage_of(messages):
    """The name of the prompt that a request opens with. A replaced prompt is taken for `compare`."""
    return next(
        (name for name, text in _PROMPTS.items() if messages[0]["content"].startswith(text)), "compare"
    )


def fenced(name, text):
    return [body for _, body in re.findall(rf"<({name}-[0-9a-f]{{8}})>\n(.*?)\n</\1>", text, re.DOTALL)]


def answer(messages, coin_flips=False):
    """The JSON text of the answer. With `coin_flips` the judge ignores the texts."""
    system, user = messages[0]["content"], messages[1]["content"]
    rng = random.Random(system + user)
    listed = _listed("".join(fenced("(?:known_)?features", system)))

    def level(text, name):
        found = re.search(rf"{re.escape(name)}=(-?[\d.]+)", text)
        return float(found[1]) if found and not coin_flips else 0.0

    def gap(name):
        return level(fenced("first", user)[0], name) - level(fenced("second", user)[0], name)

    def side(name):
        """+1, -1, or 0 when the feature goes uncited, drawn from the two-stage model."""
        if rng.random() > 1 / (1 + np.exp(1.5) / (2 * np.cosh(gap(name)))):
            return 0
        return 1 if rng.random() < 1 / (1 + np.exp(-gap(name))) else -1

    def differences(names):
        found = []
        for name in names:
            phrase, sign = rng.choice(list(PHRASES.get(name, {name: 1}).items()))
            if direction := side(name) * sign:
                found.append({"feature": phrase, "winner": _WINNER[direction], "evidence": f"shows {phrase}"})
        return found

    stage = stage_of(messages)
    unknown = [name for name in PHRASES if name not in listed]
    if stage == "compare":
        overall = _WINNER[1 if gap("accuracy") + rng.gauss(0, 1) > 0 else -1]
        reply = {
            "differences": differences([n for n in unknown if n != HIDDEN] + [NOISE]),
            "overall": overall,
        }
    elif stage == "second_look":
        reply = {"differences": differences(unknown)}
    elif stage == "survey":
        reply = {"attributes": unknown}
    elif stage == "verify":
        sides = dict(enumerate(map(side, listed), 1))
        reply = {word: [n for n in sides if sides[n] == direction] for direction, word in _WINNER.items()}
    elif stage == "extract":
        claims = re.findall(r"The (first|second) has more ([\w ]+)\.", user)
        reply = {"differences": [{"feature": phrase, "winner": winner} for winner, phrase in claims]}
    elif stage == "propose":
        phrases = [line.split(" ", 1)[1] for line in fenced("phrases", user)[0].split("\n")]
        names = sorted({MEANING[phrase][0] for phrase in phrases if phrase in MEANING} - set(listed))
        reply = {"features": [{"name": name, "description": f"How much {name} it has."} for name in names]}
    elif stage == "place":
        meanings = (MEANING.get(phrase, ("", 0)) for phrase in _listed(fenced("phrases", user)[0]))
        reply = {
            "rows": [
                [number, sign * (listed.index(name) + 1)] if name in listed else [number]
                for number, (name, sign) in enumerate(meanings, 1)
            ]
        }
    elif stage == "guide":
        reply = {f"f{n}": f"Count the {name}." for n, name in enumerate(_listed(user), 1)}
    else:
        marks = (5 + level(user, name) + rng.gauss(0, 0.7) for name in listed)
        reply = {f"f{n}": min(max(round(mark), 0), 10) for n, mark in enumerate(marks, 1)}
    return json.dumps(reply)


_WINNER = {1: "first", -1: "second"}


def _listed(text):
    return re.findall(r"^f?\d+\. ([^:\n]+)", text, re.MULTILINE)


class FileJudge:
    """Drives a command through `via="files"`, and keeps the messages of every request that it answers."""

    def __init__(self, answer=answer):
        self.answer = answer
        self.seen = []

    @property
    def calls(self):
        return Counter(map(stage_of, self.seen))

    def reply(self, folder):
        lines = (Path(folder) / "requests.jsonl").read_text("utf-8").splitlines()
        with (Path(folder) / "responses.jsonl").open("a", encoding="utf-8") as file:
            for request in map(json.loads, lines):
                self.seen.append(request["body"]["messages"])
                content = self.answer(self.seen[-1])
                print(json.dumps({"custom_id": request["custom_id"], "content": content}), file=file)

    def run(self, source, out, command=None, **options):
        for _ in range(40):
            try:
                return (command or fc.discover)(
                    source, out=out, **{"model": "judge", "via": "files", **options}
                )
            except Paused:
                self.reply(out)
        raise AssertionError("the command never finished")
