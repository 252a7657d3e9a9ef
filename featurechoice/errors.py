"""What can go wrong, and the exit status that each kind of failure gives the command line."""

from collections.abc import Iterable, Sequence


def first_few(names: Sequence[str], most: int = 10, joint: str = ", ") -> str:
    """For a message: these, and how many more there are."""
    return joint.join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def listed(names: Iterable[str], most: int = 3) -> str:
    """The first few names, quoted."""
    return first_few(list(map(repr, names)), most)


class FeatureChoiceError(Exception):
    """A failure with a message meant for the user."""

    exit_status = 1


class InputError(FeatureChoiceError, ValueError):
    """Bad input or usage. The message names the place and the cure."""

    exit_status = 2


class Paused(FeatureChoiceError):
    """The run waits for answers or money. The same command goes on from where it stopped."""

    exit_status = 3


class FeatureChoiceWarning(UserWarning):
    """The result stands, but needs a caveat."""


class ConvergenceWarning(FeatureChoiceWarning):
    """The optimiser or the sampler did not settle, so the estimates may be wrong."""


class IntervalWarning(FeatureChoiceWarning):
    """The intervals may cover less often than they claim."""
