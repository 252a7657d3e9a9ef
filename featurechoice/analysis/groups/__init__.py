"""How groups of texts differ, estimated from the ratings and verdicts themselves, never from shrunken scores."""
