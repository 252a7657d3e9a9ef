"""Every file that a run folder can hold, who writes it, and what an edit to it means."""

import re
from dataclasses import dataclass
from enum import Enum
from functools import cache


class Kind(Enum):
    """What becomes of a file that the user has changed. It is never lost."""

    SOURCE = "The fit reads it, so an edit counts, and later commands keep it."
    RESULT = "It is written anew, and an edited one first moves to edited/."
    FORM = "It is there to be filled in, and is then never written again."
    STATE = "The run's own memory. Not for editing."
    REPLIES = "The user writes it, and the run only reads it."


@dataclass(frozen=True)
class RunFile:
    """A name inside the folder, so `folder / file` is its path. A `*` stands for part of one file name."""

    name: str
    kind: Kind
    writer: str

    def __fspath__(self) -> str:
        return self.name

    def __str__(self) -> str:
        return self.name

    def named(self, part: str) -> "RunFile":
        """One of the files that a name with a `*` stands for."""
        return RunFile(self.name.replace("*", part), self.kind, self.writer)


ITEMS = RunFile("items.csv", Kind.SOURCE, "the command that starts the run")
PAIRS = RunFile("pairs.csv", Kind.SOURCE, "discover")
RATIONALES = RunFile("rationales.jsonl", Kind.SOURCE, "discover, analyze, audit")
CODEBOOK = RunFile("codebook.csv", Kind.SOURCE, "discover, analyze, audit")
GUIDES = RunFile("guides.csv", Kind.SOURCE, "discover")
RATINGS = RunFile("ratings.csv", Kind.SOURCE, "the command that starts the run")
VERDICTS = RunFile("verdicts.csv", Kind.SOURCE, "every fit")

SCORES = RunFile("scores.csv", Kind.RESULT, "every fit")
FEATURES = RunFile("features.csv", Kind.RESULT, "every fit")
COEFFICIENTS = RunFile("coefficients.csv", Kind.RESULT, "every fit")
OVERALL = RunFile("overall.csv", Kind.RESULT, "every fit")
OUTCOME = RunFile("outcome.csv", Kind.RESULT, "every fit")
CALIBRATION = RunFile("calibration.csv", Kind.RESULT, "every fit")
CALIBRATION_CURVES = RunFile("calibration_curves.csv", Kind.RESULT, "every fit")
POSTERIOR = RunFile("posterior.nc", Kind.RESULT, "every fit")
AUDIT_FEATURES = RunFile("audit_features.csv", Kind.RESULT, "every fit")
AUDIT_JUDGES = RunFile("audit_judges.csv", Kind.RESULT, "every fit")
AUDIT_SCORES = RunFile("audit_scores.csv", Kind.RESULT, "every fit")
AUDIT_SYSTEMS = RunFile("audit_systems.csv", Kind.RESULT, "every fit")
REPORT = RunFile("report.html", Kind.RESULT, "report")
PLOTS = RunFile("plots/*", Kind.RESULT, "report")
CANDIDATES = RunFile("candidates.csv", Kind.RESULT, "discover")
CHECK = RunFile("check.csv", Kind.RESULT, "discover")
EVIDENCE = RunFile("evidence.csv", Kind.RESULT, "discover")
GROUPS = RunFile("groups.csv", Kind.RESULT, "groups")
CONTRASTS = RunFile("contrasts.csv", Kind.RESULT, "groups")
GROUPS_PNG = RunFile("groups.png", Kind.RESULT, "groups")
GROUPS_PDF = RunFile("groups.pdf", Kind.RESULT, "groups")
BIASES = RunFile("biases.csv", Kind.RESULT, "validate")
SHEET_KEY = RunFile("sheet_key.csv", Kind.RESULT, "validate")
VALIDATION = RunFile("validation.csv", Kind.RESULT, "validate")
EXPLANATIONS = RunFile("explanations.csv", Kind.RESULT, "explain")
REQUESTS = RunFile("requests.jsonl", Kind.RESULT, "calls through files")
ANSWERING = RunFile("ANSWERING.md", Kind.RESULT, "calls through files")

SHEET = RunFile("sheet.xlsx", Kind.FORM, "validate")
RESPONSES = RunFile("responses*.jsonl", Kind.REPLIES, "the user")

SUMMARY = RunFile("summary.json", Kind.STATE, "every command")
RECORD = RunFile("ledger.json", Kind.STATE, "every command")
CALLS = RunFile("calls.sqlite", Kind.STATE, "calls")
CALLS_JOURNAL = RunFile("calls.sqlite-*", Kind.STATE, "calls")
NAMES = RunFile("codebook.names.json", Kind.STATE, "discover, analyze, audit")
IDENTITIES = RunFile("state/identities.json", Kind.STATE, "discover")
GROUPS_STATE = RunFile("state/groups.json", Kind.STATE, "groups")
VALIDATION_STATE = RunFile("state/validation.json", Kind.STATE, "validate")
FIT_STATE = RunFile("state/*", Kind.STATE, "every fit")
UNEDITED = RunFile("state/unedited/*", Kind.STATE, "whatever writes the source of the same name")

EDITED = "edited"
"""The subfolder that takes a user's version of a file before the run writes another."""

LOCK, STAGING, COMMITTED = ".lock", ".staging", ".committed"
INNER = (LOCK, STAGING, COMMITTED, EDITED, "state", "plots")
"""The other names that a run uses."""

ALL = tuple(value for value in list(globals().values()) if isinstance(value, RunFile))
OF_THE_FIT = tuple(file for file in ALL if file.writer == "every fit" and file.kind != Kind.SOURCE)
"""What a new fit outdates."""


def lookup(name: str) -> RunFile | None:
    """The entry that a path inside the folder falls under, in any case, as some file systems have it."""
    return next((file for file in ALL if _pattern(file.name).fullmatch(name)), None)


@cache
def _pattern(name: str) -> re.Pattern[str]:
    return re.compile(re.escape(name).replace(r"\*", r"(?!\.\.?$)[^/\\:]*"), re.IGNORECASE)
