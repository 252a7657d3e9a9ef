"""Compiled code that outlives a command. It imports JAX only on use, so that opening it costs nothing.

JAX's own cache is looked up by the lowered program, and tracing and lowering take as long as a small fit's
arithmetic. This one is looked up by the package's source and the arguments' shapes. That holds only while
the density has none of the user's code, so only the command line opens it.
"""

import hashlib
import pickle
import platform
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from os import environ
from pathlib import Path
from typing import Any

MOST_BYTES = 200_000_000


@dataclass(frozen=True)
class CodeStore:
    """A file per compiled function. One that cannot be read or written only costs a compilation."""

    folder: Path

    def compiled(self, signature: str, compile_now: Callable[[], Any]) -> Any:
        from jax.experimental.serialize_executable import deserialize_and_load, serialize

        path = self.folder / hashlib.sha256((self._build + signature).encode()).hexdigest()
        with suppress(Exception):
            found = deserialize_and_load(*pickle.loads(path.read_bytes()))
            path.touch()
            return found
        found = compile_now()
        with suppress(OSError, ValueError):  # the second where a backend cannot save its code
            self._write(path, pickle.dumps(serialize(found)))
        return found

    @cached_property
    def _build(self) -> str:
        """All else that the machine code depends on. Machines that share a home folder may differ."""
        import jax
        import numpy as np

        source = hashlib.sha256()
        for path in sorted(Path(__file__).parents[1].rglob("*.py")):
            source.update(path.read_bytes())
        processor = platform.node(), np.show_config(mode="dicts").get("SIMD Extensions")
        device, flags = jax.devices()[0], sorted(e for e in environ.items() if e[0][:4] in ("JAX_", "XLA_"))
        versions = jax.__version__, jax.lib.__version__, device.client.platform_version, device.device_kind
        return repr((source.hexdigest(), processor, versions, flags))

    def _write(self, path: Path, content: bytes) -> None:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as staged:
            staged.write(content)
        Path(staged.name).replace(path)
        room = MOST_BYTES
        for file in sorted(self.folder.iterdir(), key=lambda file: -file.stat().st_mtime):
            if (room := room - file.stat().st_size) < 0:
                file.unlink()


opened: CodeStore | None = None
