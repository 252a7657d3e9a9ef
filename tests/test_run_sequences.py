"""Seeded sequences of commands, edits and changed inputs: nothing is lost, and nothing is bought twice."""

import json
import random
from contextlib import suppress

import pandas as pd
import pytest

import featurechoice as fc
from featurechoice.data.tables import read_table
from featurechoice.errors import InputError, Paused
from featurechoice.pipeline import results
from featurechoice.runs import files
from tests.scripted import FileJudge, fenced, planted, stage_of

pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.errors.FeatureChoiceWarning")
POOL = planted(40)[0]


class User:
    """Works in one folder, and remembers what should still be there."""

    def __init__(self, seed, home):
        self.rng, self.folder, self.input = random.Random(seed), home / "run", home / "texts.csv"
        self.columns = ["id", "text"] if seed % 2 else ["text"]
        self.rows, self.judge, self.bought = list(range(24)), FileJudge(), []
        self.own, self.versions, self.ratings, self.notes, self.ids = {}, [], {}, {}, {}
        self.removed, self.name, self.asked = set(), "humour", None
        self.save_input()

    def save_input(self):
        POOL.loc[self.rows, self.columns].to_csv(self.input, index=False)
        self.own[self.input] = self.input.read_bytes()

    def pay(self, command):
        """Answer until the command ends, leaving the answers nowhere but in the store."""
        while True:
            try:
                return command()
            except Paused:
                requests = (self.folder / "requests.jsonl").read_text("utf-8").splitlines()
                self.bought += [json.loads(line)["custom_id"] for line in requests]
                (self.folder / "responses.jsonl").unlink(missing_ok=True)
                self.judge.reply(self.folder)

    def table(self, name):
        return read_table(self.folder / name).reset_index(drop=True)

    def save(self, name, table):
        table.to_csv(self.folder / name, index=False)

    def discover(self, **options):
        options = options or self.rng.choice([{}, {}, {"method": "pairwise"}, {"stop_after": "group"}])
        fixed = {
            "model": "judge",
            "via": "files",
            "degree": 6,
            "looks": 1,
            "calibrate": False,
            "keep_all": True,
        }
        before, asked = len(self.bought), (options, sorted(self.rows), sorted(self.removed))
        self.pay(lambda: fc.discover(self.input, out=self.folder, **fixed, **options))
        assert asked != self.asked or len(self.bought) == before, "a repeat bought something"
        self.asked, texts = asked, self.table("items.csv").set_index("text")["id"]
        assert set(texts.index) == set(POOL["text"][self.rows]) - self.removed
        assert all(self.ids.setdefault(text, item) == item for text, item in texts.items())

    def refit(self):
        assert not {self.ids[text] for text in self.removed} & set(fc.refit(self.folder).all_scores.index)

    def score(self):
        with suppress(InputError):  # After a rename, it asks for a refit first.
            self.pay(lambda: fc.score(self.folder, POOL[-2:], out=self.input.with_name("new.csv")))

    def add_a_row(self):
        self.rows.insert(self.rng.randrange(len(self.rows)), max(len(self.ids), *self.rows) + 1)
        self.save_input()

    def remove_a_row(self):
        text = POOL["text"][self.rows.pop(self.rng.randrange(len(self.rows)))]
        for edits in (self.ratings, self.notes):
            if text in edits:  # It leaves with its row, but stays in edited/.
                self.versions.append(edits.pop(text).encode())
        self.save_input()

    def reorder_rows(self):
        self.rng.shuffle(self.rows)
        self.save_input()

    def some_item(self):
        items = self.table("items.csv")
        return self.rng.choice(items[items["text"].isin(POOL["text"][self.rows])].to_dict("records"))

    def edit_a_rating(self):
        item, value = self.some_item(), f"{self.rng.uniform(0, 10):.6f}"
        if (self.folder / "ratings.csv").exists() and item["id"] in set(self.table("ratings.csv")["id"]):
            ratings = self.table("ratings.csv")
            ratings.loc[ratings["id"].eq(item["id"]).idxmax(), "warmth"] = self.ratings[item["text"]] = value
            self.save("ratings.csv", ratings)
            self.asked = None

    def note_an_item(self):
        item, items = self.some_item(), self.table("items.csv")
        self.notes[item["text"]] = f"see {self.rng.random()}"
        self.save("items.csv", items.assign(note=items["text"].map(self.notes)))

    def remove_an_item(self):
        item, items = self.some_item(), self.table("items.csv")
        self.removed.add(item["text"])
        self.notes.pop(item["text"], None)
        if item["text"] in self.ratings:
            self.versions.append(self.ratings.pop(item["text"]).encode())
        self.save("items.csv", items[items["id"] != item["id"]])

    def rename_a_feature(self):
        old, self.name = self.name, f"wit {self.rng.randrange(10**6)}"
        self.save("codebook.csv", self.table("codebook.csv").replace({"feature": {old: self.name}}))
        self.asked = None

    def annotate_a_result(self):
        name = self.rng.choice(["scores.csv", "features.csv", "coefficients.csv"])
        self.versions.append(f"mark {self.rng.random()}".encode())
        self.save(name, self.table(name).assign(**{self.versions[-1].decode(): ""}))

    def put_a_file_there(self):
        name = self.rng.choice(
            ["outcome.csv", "calibration.csv", "groups.csv", "notes.txt", "state/mine.txt"]
        )
        self.own[self.folder / name] = f"mine {self.rng.random()}".encode()
        (self.folder / name).write_bytes(self.own[self.folder / name])

    def check(self):
        assert {path: path.read_bytes() for path in self.own} == self.own
        everything = b"".join(path.read_bytes() for path in self.folder.rglob("*.csv"))
        assert all(version in everything for version in self.versions)
        assert self.name in set(self.table("codebook.csv")["feature"])
        items = self.table("items.csv").set_index("text")
        assert all(items["note"][text] == note for text, note in self.notes.items())
        for text, value in self.ratings.items():
            assert value in set(self.table("ratings.csv").set_index("id").loc[[self.ids[text]], "warmth"])
        assert len(set(self.bought)) == len(self.bought)
        compared = [messages[1]["content"] for messages in self.judge.seen if stage_of(messages) == "compare"]
        pairs = pd.Series([(*fenced("first", body), *fenced("second", body)) for body in compared])
        assert not pairs.duplicated().any()


CHANGES = [
    *(User.add_a_row, User.remove_a_row, User.reorder_rows, User.put_a_file_there, User.annotate_a_result),
    *(User.edit_a_rating, User.note_an_item, User.remove_an_item, User.rename_a_feature),
]
COMMANDS = [User.discover, User.discover, User.discover, User.refit, User.score]


@pytest.mark.parametrize("seed", range(2))
def test_no_sequence_loses_a_users_work_or_buys_an_answer_again(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(results, "draw_report", lambda run, folder: folder.write(files.REPORT, repr(run)))
    user = User(seed, tmp_path)
    user.discover(method="fused")
    for _ in range(3):
        for step in [*user.rng.sample(CHANGES, 3), user.rng.choice(COMMANDS)]:
            print(step.__name__)
            step(user)
            user.check()
    for _ in range(2):
        user.reorder_rows()
        user.discover(method="fused")
        user.check()
