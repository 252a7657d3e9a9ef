"""A feature's scoring guide as a table of levels."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

_STEP = re.compile(r"(?:^|(?<=[.;:,] ))(\d+)(?: ?(?:-|\u2013|to) ?(\d+))? ?[:=] ")
_NEXT_SENTENCE = re.compile(r"(?<=\w\w[.]) (?=[A-Z])|(?<=[)'\"][.]) (?=[A-Z])")
QUOTED = re.compile(r"[\"\u201c]([^\"\u201d]+)[\"\u201d]|(?<!\w)['\u2018](\S.*?)['\u2019](?!\w)")
_ASIDE = re.compile(r" ?\([^()]*\)")


class Step(NamedTuple):
    """What earns the levels from `first` to `last`, which are usually one."""

    first: int
    last: int
    words: str

    @property
    def label(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}\u2013{self.last}"


@dataclass(frozen=True)
class Guide:
    """What to look at, and the steps of the scale, lowest first. A guide in any other form is all `lead`."""

    lead: str = ""
    steps: tuple[Step, ...] = ()

    @classmethod
    def parse(cls, guide: str) -> Self:
        """From "What to look at. 0: none; 5: some; 10: much. A closing remark."."""
        lead, *parts = _STEP.split(" ".join(guide.split()))
        if len(parts) < 6:
            return cls(guide.strip())
        parts[-1], *closing = _NEXT_SENTENCE.split(parts[-1], maxsplit=1)
        steps = (
            Step(int(first), int(last or first), words.strip(" ;,."))
            for first, last, words in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        )
        return cls(" ".join([lead.strip(), *closing]).strip(), tuple(sorted(steps)))

    def without_examples(self) -> Self:
        """Guides are written with texts in view, so what they quote or bracket may be another author's."""

        def plain(words: str) -> str:
            return QUOTED.sub("\u2026", _ASIDE.sub("", words))

        steps = tuple(step._replace(words=plain(step.words)) for step in self.steps)
        return replace(self, lead=plain(self.lead), steps=steps)
