"""Plain lines for the terminal. Nothing here reads markup, so users' and models' text stays text."""

import re
import sys
from typing import Any

import typer

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_FEATURE_COLUMNS = {"feature": "", "citations": ",.0f", "reliability": ".2f"}
_OUTCOME_COLUMNS = {"feature": "", "explained": ".2f"}
_AUDIT_COLUMNS = {"feature": "", "prefers": "", "importance": ".2f", "mentioned": ".0%"}
_JUDGE_COLUMNS = {"judge": "", "decisions": ",.0f", "position": "+.2f", "length": "+.2f", "accuracy": ".0%"}


def say(text: str, *, err: bool = False) -> None:
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    typer.echo(_CONTROL.sub(" ", text).encode(encoding, "replace").decode(encoding), err=err)


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"warning: {message}", err=True)


def show_csv(table: Any) -> None:
    from featurechoice.data.tables import csv_text

    typer.echo(csv_text(table).encode(), nl=False)


def show(result: Any) -> None:
    """A run, or the table of a dry run."""
    say("\n".join(_run(result) if hasattr(result, "summary") else _costs(result)))


def _run(run: Any) -> list[str]:
    features = run.features
    kept, dropped = features[features["kept"]], features[~features["kept"]]
    lines = [
        f"Kept {len(kept)} of {len(features)} features, from {len(run.verdicts):,} comparisons"
        f" and {len(run.scores):,} items.",
        *_table(kept.sort_values("citations", ascending=False, kind="stable"), _FEATURE_COLUMNS),
    ]
    if len(dropped):
        lines += ["", "Dropped:", *(f"  {row.feature}: {row.reason}" for row in dropped.itertuples())]
    if run.outcome is not None:
        lines += ["", f"Explaining {run.summary['settings']['outcome']}, on held-out items:"]
        lines += _table(run.outcome.head(6), _OUTCOME_COLUMNS)
    if run.audit is not None:
        pooled = run.audit.features[run.audit.features["judge"] == run.audit.judges["judge"].iloc[0]]
        lines += ["", "What moves the overall choice, in log odds, and how often it is mentioned:"]
        lines += _table(pooled, _AUDIT_COLUMNS) + _table(run.audit.judges, _JUDGE_COLUMNS)
    lines.append("")
    if run.summary.get("calls"):
        cost = _dollars(run.summary.get("cost"))
        lines.append(f"Calls since this run began: {run.summary['calls']:,}. Their cost: {cost}.")
    return [*lines, f"Scores: {run.path / 'scores.csv'}", f"Report: {run.path / 'report.html'}"]


def _costs(table: Any) -> list[str]:
    stages = [*table.iterrows(), ("total", table.sum(skipna=False))]
    rows = [
        [
            stage,
            *(f"{row[name]:,.0f}" for name in ("calls", "input_tokens", "output_tokens")),
            _dollars(row["cost"]),
        ]
        for stage, row in stages
    ]
    lines = _aligned([["stage", "calls", "tokens in", "tokens out", "cost"], *rows])
    if "degree" in table.attrs:
        lines.insert(
            0, "Plan: {sample:,} of {items:,} items compared, at degree {degree}.".format(**table.attrs)
        )
    if table["cost"].isna().any():
        lines.append("For the cost, give the price in USD per million tokens: --price IN,OUT.")
    return [*lines, "No call was made. Stages after the first are estimates."]


def _dollars(amount: float | None) -> str:
    if amount is None or amount != amount:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def _table(frame: Any, formats: dict[str, str]) -> list[str]:
    rows = [
        [format(row[name], spec) if row[name] == row[name] else "" for name, spec in formats.items()]
        for row in frame.to_dict("records")
    ]
    return ["", *_aligned([list(formats), *rows])] if rows else []


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for name, *cells in rows]
