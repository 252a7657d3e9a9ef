"""How groups of texts differ, from the ratings and verdicts themselves, never from shrunken scores."""
