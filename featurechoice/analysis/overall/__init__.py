"""Feature weights and an overall score, learned from a judge's overall choices."""
