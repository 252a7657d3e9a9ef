"""A scripted judge with planted features. It is a simulation, not a language model.

It answers every stage from the messages alone, and the same messages always get the same answer.
"""

import json
import random
import re
from collections import Counter, defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import featurechoice as fc
from featurechoice.errors import Paused
from featurechoice.llm import Door
from featurechoice.stages.prompting import BUILT_IN

# Each feature's phrases with their signs. No open comparison ever mentions HIDDEN. Any other `name=value`
# in a text is noticed only by a rater, as something that the rubric lacks.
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
_PROMPTS = [(path.stem, path.read_text().strip()) for path in BUILT_IN.rglob("*.txt")]


def planted(count=30, seed=0):
    """Items (`id`, `text`) whose texts spell out their true scores, and those scores by id."""
    values = np.random.default_rng(seed).normal(0, 2, (count, len(PHRASES))).round(2)
    truth = pd.DataFrame(values, index=[f"t{i:04}" for i in range(count)], columns=list(PHRASES))
    texts = [" ".join(f"{name}={value}" for name, value in row.items()) for _, row in truth.iterrows()]
    return pd.DataFrame({"id": truth.index, "text": texts}), truth


def stage_of(messages):
    """The name of the prompt that a request opens with. A replaced prompt is taken for `compare`."""
    return next((name for name, text in _PROMPTS if messages[0]["content"].startswith(text)), "compare")


def fenced(name, text):
    return [body for _, body in re.findall(rf"<({name}-[0-9a-f]{{8}})>\n(.*?)\n</\1>", text, re.DOTALL)]


def answer(messages, coin_flips=False):
    """The JSON text of the answer. With `coin_flips` the judge ignores the texts."""
    system, user = messages[0]["content"], messages[1]["content"]
    rng = random.Random(system + user)
    listed = _listed("".join(fenced("(?:known_)?features", system)))
    asked_for = system.rpartition("JSON Schema:")[2]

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
                evidence = _passage(fenced(_WINNER[direction], user)[0], name) or f"shows {phrase}"
                found.append({"feature": phrase, "winner": _WINNER[direction], "evidence": evidence})
        return found

    def choice():
        return _WINNER[1 if gap("accuracy") + rng.gauss(0, 1) > 0 else -1]

    def mark(name):
        if name not in MEANING and not _passage(user, name):
            return 0
        return min(max(round(5 + level(user, name) + rng.gauss(0, 0.7)), 0), 10)

    stage = stage_of(messages)
    unknown = [name for name in PHRASES if name not in listed]
    if stage == "compare":
        overall = choice()
        reply = {
            "differences": differences([n for n in unknown if n != HIDDEN] + [NOISE]),
            "overall": overall,
        }
    elif stage == "second_look":
        reply = {"differences": differences(unknown)}
    elif stage == "survey":
        reply = {"attributes": unknown}
    elif stage in ("verify", "check"):
        sides = dict(enumerate(map(side, listed), 1))
        reply = {word: [n for n in sides if sides[n] == direction] for direction, word in _WINNER.items()}
        reply |= {"overall": choice()} if stage == "check" else {}
    elif stage == "extract":
        claims = re.findall(r"The (first|second) has more ([\w ]+)\.", user)
        reply = {"differences": [{"feature": phrase, "winner": winner} for winner, phrase in claims]}
    elif stage == "propose":
        reply = {"features": [_described(name) for name in _named(user) if name not in listed]}
    elif stage == "rubric":
        reply = {
            "features": [_described(name) | _guide(name, user) for name in _named(user) if name not in listed]
        }
    elif stage == "additions":
        notes = defaultdict(list)
        for number, phrase in re.findall(r"^(\d+)\. (.+?) \(\d+\)", fenced("notes", user)[0], re.MULTILINE):
            name, sign = MEANING.get(phrase, (phrase, 1))
            notes[name].append(sign * int(number))
        reply = {
            "features": [_described(name) | _guide(name, user) | {"notes": notes[name]} for name in notes]
        }
    elif stage == "place":
        meanings = (MEANING.get(phrase, ("", 0)) for phrase in _listed(fenced("phrases", user)[0]))
        reply = {
            "rows": [
                [number, sign * (listed.index(name) + 1)] if name in listed else [number]
                for number, (name, sign) in enumerate(meanings, 1)
            ]
        }
    elif stage == "guide":
        reply = {
            f"f{n}": _guide(name, user) if '"examples"' in asked_for else f"Count the {name}."
            for n, name in enumerate(_listed(user), 1)
        }
    else:
        reply = {f"f{n}": mark(name) for n, name in enumerate(listed, 1)}
        others = [name for name in re.findall(r"(\w+)=", user) if name not in [*listed, *PHRASES]]
        parts = {
            "overall": mark("accuracy"),
            "quotes": [{"feature": n, "quote": _passage(user, name)} for n, name in enumerate(listed[:3], 1)],
            "notable": [{"attribute": name, "quote": _passage(user, name)} for name in others],
        }
        reply |= {name: part for name, part in parts.items() if f'"{name}"' in asked_for}
    return json.dumps(reply)


_WINNER = {1: "first", -1: "second"}


def _passage(text, name):
    return "".join(re.findall(rf"\b{re.escape(name)}=-?[\d.]+", text)[:1])


def _named(user):
    phrases = [line.partition(" ")[2] for line in fenced("phrases", user)[0].split("\n")]
    return sorted({MEANING[phrase][0] for phrase in phrases if phrase in MEANING})


def _described(name):
    return {"name": name, "description": f"How much {name} it has."}


def _guide(name, user):
    examples = [{"level": 5, "quote": _passage(user, name)}, {"level": 9, "quote": "words of no text"}]
    return {"guide": f"Count the {name}. 0: none; 5: some; 10: a great deal.", "examples": examples}


def _listed(text):
    return re.findall(r"^f?\d+\. ([^:\n]+)", text, re.MULTILINE)


class FileJudge:
    """Drives a command through `via="files"`, and keeps the messages of every request that it answers."""

    def __init__(self, answer=answer):
        self.answer = answer
        self.seen = []
        self.pauses = 0

    @property
    def calls(self):
        return Counter(map(stage_of, self.seen))

    def reply(self, folder):
        self.pauses += 1
        lines = (Path(folder) / "requests.jsonl").read_text("utf-8").splitlines()
        with (Path(folder) / "responses.jsonl").open("a", encoding="utf-8") as file:
            for request in map(json.loads, lines):
                self.seen.append(request["body"]["messages"])
                content = self.answer(self.seen[-1])
                print(json.dumps({"custom_id": request["custom_id"], "content": content}), file=file)

    def run_at_once(self, source, out, **options):
        """The same calls, answered as soon as they are written, which saves resuming after every pause."""
        ask = Door.ask

        def answered(door, *arguments, **keywords):
            while True:
                try:
                    return ask(door, *arguments, **keywords)
                except Paused:
                    self.reply(out)

        with patch.object(Door, "ask", answered):
            return self.run(source, out, **options)

    def run(self, source, out, command=None, **options):
        for _ in range(40):
            try:
                return (command or fc.discover)(
                    source, out=out, **{"model": "judge", "via": "files", **options}
                )
            except Paused:
                self.reply(out)
        raise AssertionError("the command never finished")
