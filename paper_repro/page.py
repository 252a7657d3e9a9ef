"""A Markdown page of results, with its figures beside it."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure


class Page:
    def __init__(self, folder: Path, name: str, title: str) -> None:
        self.path = folder / f"{name}.md"
        self.blocks = [f"# {title}", f"Written by `python -m paper_repro {name}`."]
        folder.mkdir(parents=True, exist_ok=True)

    def section(self, heading: str, text: str) -> None:
        self.blocks += [f"## {heading}", text]

    def text(self, text: str) -> None:
        self.blocks.append(text)

    def bullets(self, lead: str, *points: str) -> None:
        self.blocks += [lead, "\n".join(f"- {point}" for point in points)]

    def table(self, table: pd.DataFrame, digits: int = 3) -> None:
        """The index is the first column. Missing cells stay empty."""
        table = table.astype(object).reset_index()
        rows = [list(table.columns), ["---"] * table.shape[1], *table.itertuples(index=False)]
        lines = ("| " + " | ".join(_cell(value, digits) for value in row) + " |" for row in rows)
        self.blocks.append("\n".join(lines))

    def figure(self, figure: Figure, name: str, caption: str) -> None:
        file = f"{self.path.stem}_{name}.png"
        figure.savefig(self.path.with_name(file), dpi=100, metadata={"Software": None})
        self.blocks.append(f"![{caption}]({file})")

    def write(self) -> Path:
        self.path.write_text("\n\n".join(self.blocks) + "\n", encoding="utf-8")
        return self.path


def interval(estimate: float, lower: float, upper: float, form: str = ".1f") -> str:
    return f"{estimate:{form}} [{lower:{form}}, {upper:{form}}]"


def spread_over_seeds(values: pd.Series, form: str) -> str:
    """The mean and, where it shows at this precision, the range."""
    mean, least, most = (f"{value:{form}}" for value in (values.mean(), values.min(), values.max()))
    return mean if least == most else f"{mean} ({least} to {most})"


def _cell(value: object, digits: int) -> str:
    if pd.isna(value):
        return ""
    text = f"{value:.{digits}f}" if isinstance(value, float) else " ".join(str(value).split())
    # Feature names come from a model, and must not turn into markup.
    return text.translate({ord(mark): f"\\{mark}" for mark in "\\|<*`"}).replace("](", "]\\(")
