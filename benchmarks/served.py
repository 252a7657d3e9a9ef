"""Runs the `discover` command on planted texts, against the tests' loopback server and scripted judge."""

import os
import subprocess
import sys
from pathlib import Path

from tests.loopback import MODEL
from tests.scripted import planted


def start_discover(folder: Path, url: str, items: int, *flags: str) -> subprocess.Popen[bytes]:
    """The run goes into `folder/run`."""
    planted(items)[0].to_csv(folder / "items.csv", index=False)
    command = [sys.executable, "-m", "featurechoice", "discover", str(folder / "items.csv")]
    command += ["--out", str(folder / "run"), "--model", MODEL, "--api-base", url, "--no-progress", *flags]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | {"OPENAI_API_KEY": "none"})
