"""explanations.csv: the passages that `explain` bought, a row each."""

import hashlib

# A score without a passage has one row, whose quote is empty.
COLUMNS = ("item", "feature", "quote", "note", "unverified", "text_mark")


def text_mark(text: str) -> str:
    """Ties a row to the wording that it explains, so that it lapses when the text is edited."""
    return "t" + hashlib.sha256(text.encode()).hexdigest()[:12]
