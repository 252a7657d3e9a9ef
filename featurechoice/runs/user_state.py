"""What belongs to the user and not to any run, since a run folder can be anybody's."""

import hashlib
import hmac
import json
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from featurechoice.data.disk import write_text
from featurechoice.errors import InputError
from featurechoice.runs.record import digest_of


def seal(value: Any) -> str | None:
    """A mark that only this user can put on a value. None where their home directory cannot be written."""
    path = _home() / "secret"
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError), open(path, "x", opener=_private) as file:
                file.write(secrets.token_hex(32))
        secret = path.read_bytes()
    except OSError:
        return None
    return hmac.new(secret, json.dumps(value).encode(), "sha256").hexdigest()[:32] if secret else None


def note_written(path: Path) -> None:
    with suppress(InputError):  # Without the note, the file is merely never overwritten.
        write_text(digest_of(path), _note(path))


def is_as_written(path: Path) -> bool:
    """Whether this user's featurechoice wrote the file, and nobody has changed it since."""
    return _note(path).is_file() and _note(path).read_text("utf-8") == digest_of(path)


def _home() -> Path:
    return user_state_path("featurechoice", appauthor=False)


def _note(path: Path) -> Path:
    return _home() / "written" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
