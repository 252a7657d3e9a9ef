"""The ways in which scores are observed."""
