"""What can go wrong, and the exit status that each kind of failure gives the command line."""

from collections.abc import Iterable


def listed(names: Iterable[str]) -> str:
    """The first few names, quoted, for a message."""
    names = list(names)
    return ", ".join(map(repr, names[:3])) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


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
