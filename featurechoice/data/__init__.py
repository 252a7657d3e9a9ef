"""Labelled records and their files: items, rationales, codebook, verdicts, ratings and logs."""
