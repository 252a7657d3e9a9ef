"""The largest inputs that are accepted. Each is checked before any call or fit."""

from featurechoice.errors import InputError

MAX_FILE_BYTES = 2_000_000_000
MAX_COLUMNS = 2_000
MAX_TEXT_CHARACTERS = 1_000_000
MAX_TEXTS = 1_000_000
MAX_ITEMS = 200_000  # of the texts, those that are compared
MAX_COMPARISONS = 5_000_000
MAX_ROWS = 5_000_000
MAX_FEATURES = 500
MAX_PHRASES = 200_000


def check_limit(count: int, limit: int, what: str, cure: str) -> None:
    if count > limit:
        raise InputError(f"{what}: {count:,} is past the limit of {limit:,}. {cure}")
