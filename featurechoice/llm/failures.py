"""Tells a few bad texts, which a run goes on without, from a fault that spoils every call."""

from collections import Counter, deque
from collections.abc import Sequence

from featurechoice.errors import first_few
from featurechoice.llm.faults import cure_for
from featurechoice.llm.request_state import RequestState

_ENOUGH = 16  # Fewer failures than this never show that most calls fail.
_ENOUGH_IF_ALL = 3
_REMEMBERED = 200  # Recent outcomes, so that an outage late in a long run is noticed too.
_MOST_PER_TEXT = 5


class Outcomes:
    """The calls of one stage so far."""

    def __init__(self, states: Sequence[RequestState]) -> None:
        self.answered = sum(state.answer is not None for state in states)
        self.calls = self.failed = 0
        self.last_failure = ""
        self._recent: deque[bool] = deque(maxlen=_REMEMBERED)
        self._strikes: Counter[str] = Counter()
        self._refusals, self._suspects = 0, set[str]()

    def add(self, state: RequestState) -> None:
        """Note an answer, valid or not, or a request given up. One text's failures count only so far."""
        self.calls += 1
        texts = state.request.about or [state.key]
        if state.answer is not None:
            self.answered += 1
            self._recent.append(False)
            for text in texts:
                del self._strikes[text]
            return
        self.failed += 1
        self.last_failure = f"{state.name}: {state.problem}"
        if state.refused:
            if self._suspects.isdisjoint(texts):
                self._refusals += 1
                self._suspects.update(texts)
        elif all(self._strikes[text] < _MOST_PER_TEXT for text in texts):
            self._strikes.update(texts)
            self._recent.append(True)

    def mostly_bad(self, in_flight: int = 0) -> bool:
        """Failures return sooner than answers, so calls in flight get the benefit of the doubt."""
        doubt, failed = min(in_flight, _REMEMBERED // 2), sum(self._recent)
        if failed >= _ENOUGH and 2 * failed > len(self._recent) + doubt:
            return True
        return self._refusals >= _ENOUGH and self._refusals > self.answered + doubt

    def all_refused(self) -> bool:
        return not self.answered and self._refusals >= _ENOUGH_IF_ALL


def texts_at_fault(states: Sequence[RequestState]) -> list[str]:
    """The texts that spoil most of their requests, and not merely those that were paired with them."""
    failed = [state.request.about for state in states if state.answer is None]
    asked = Counter(text for state in states for text in state.request.about) if failed else Counter()
    partners: dict[str, list[Sequence[str]]] = {}
    for about in failed:
        for text in about:
            partners.setdefault(text, []).append(about)
    culprits: dict[str, None] = {}
    for text in sorted(partners, key=lambda text: -len(partners[text])):
        own = [about for about in partners[text] if not any(other in culprits for other in about)]
        if 2 * len(own) > asked[text] and (len(own) > 1 or len(own[0]) == 1):
            culprits[text] = None
    return list(culprits)


def describe(stage: str, reasons: dict[str, str], culprits: Sequence[str]) -> str:
    """A warning, from the reason by label of each request without an answer."""
    labels, reason = list(reasons), next(iter(reasons.values()))
    count = "1 call got no usable answer and counts"
    which = ""
    if len(labels) > 1:
        count = f"{len(labels)} calls got no usable answer and count"
        which = f" The others are for {first_few(labels[1:], joint='; ')}."
    if culprits:
        which = f" The {'text' if len(culprits) == 1 else 'texts'} at fault: {first_few(culprits)}."
    cure = f"{cure}, then add --retry-failed." if (cure := cure_for(reason)) else "--retry-failed asks again."
    return f"{stage}: {count} as missing (for {labels[0]}: {reason.rstrip('.')}).{which} {cure}"
