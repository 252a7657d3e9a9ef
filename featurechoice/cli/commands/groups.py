"""The commands that compare groups of texts, and the judge with people."""
