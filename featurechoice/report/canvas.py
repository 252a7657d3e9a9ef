"""What the plots share: a figure that needs no pyplot, colours, and labels that stay text."""

import io
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#2563a8", "#c2601d", "#8a8f98"
_LONGEST_LABEL = 36


class Canvas(Figure):
    """A figure that shows itself in a notebook."""

    def _repr_png_(self) -> bytes:
        return encoded(self, "png")


def canvas(width: float, height: float, columns: int = 1, **options: Any) -> tuple[Figure, np.ndarray]:
    """A figure and its row of axes."""
    figure = Canvas(figsize=(width, height), layout="constrained")
    axes = figure.subplots(1, columns, squeeze=False, **options)[0]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=9)
    return figure, axes


def label(text: str) -> str:
    """Short, on one line, and never read as mathematics or as a hidden legend entry."""
    text = "".join(c if c.isprintable() else " " for c in str(text))
    text = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    return (" " * text.startswith("_") + text).replace("$", r"\$")


def name_rows(ax: Any, names: Iterable[str]) -> np.ndarray:
    """Label the rows from the top down, and return their positions."""
    labels = [label(name) for name in names]
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    return np.arange(len(labels))


def encoded(figure: Figure, kind: str) -> bytes:
    """The same bytes for the same figure, as "png" or "pdf"."""
    buffer, undated = io.BytesIO(), {"CreationDate": None} if kind == "pdf" else None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing", UserWarning)
        figure.savefig(buffer, format=kind, dpi=110, metadata=undated)
    return buffer.getvalue()
