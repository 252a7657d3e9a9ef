"""Plain lines for the terminal. Nothing here reads markup, so users' and models' text stays text."""

import re
import sys
from typing import Any

import typer

from featurechoice.runs import files

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_OUTCOME_COLUMNS = {"feature": "", "explained": ".2f"}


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
    lines = _rubric(run) + _check(run) + _candidates(run) if run.audit is None else _audit(run.audit)
    if run.outcome is not None:
        lines += ["", f"Explaining {run.summary['settings']['outcome']}, on held-out items:"]
        lines += _table(run.outcome.head(6), _OUTCOME_COLUMNS)
    lines.append("")
    if run.summary.get("calls"):
        cost = _dollars(run.summary.get("cost"))
        lines.append(f"Calls since this run began: {run.summary['calls']:,}. Their cost: {cost}.")
    return [*lines, f"Scores: {run.path / files.SCORES}", f"Report: {run.path / files.REPORT}"]


def _audit(audit: Any) -> list[str]:
    from featurechoice.cli.audit_printing import findings

    parts = ([part] if isinstance(part, str) else ["", *_aligned(part), ""] for part in findings(audit))
    return re.sub("\n{3,}", "\n\n", "\n".join(line for part in parts for line in part)).strip().split("\n")


def _rubric(run: Any) -> list[str]:
    """The weightiest features first, or without weights in the rubric's own order."""
    features, counts = run.features, run.summary.get("counts", {})
    kept, dropped = features[features["kept"]], features[~features["kept"]]
    columns = {"feature": "", "reliability": ".2f"}
    if weighted := "weight" in kept and kept["weight"].notna().any():
        kept = kept.sort_values("weight", key=abs, ascending=False, kind="stable")
        columns = {"feature": "", "weight": "+.2f"} | columns
    if run.ratings is None:
        columns["citations"] = ",.0f"
        kept = kept if weighted else kept.sort_values("citations", ascending=False, kind="stable")
    ratings = f" and {counts['ratings']:,} ratings" if counts.get("ratings") else ""
    lines = [
        f"Kept {len(kept)} of {len(features)} features for {len(run.scores):,} texts, from "
        f"{len(run.verdicts):,} comparisons{ratings}.",
        *_table(kept, columns),
    ]
    if weighted:
        lines.append(
            "A weight is how far one standard deviation moves the judge's overall choice, in log odds."
        )
    if len(dropped):
        lines += ["", "Dropped:", *(f"  {row.feature}: {row.reason}" for row in dropped.itertuples())]
    return lines


def _check(run: Any) -> list[str]:
    from featurechoice.pipeline.findings import findings

    if (found := findings(run)) is None or (found := found[found["feature"].isin(run.scores.columns)]).empty:
        return []
    account, compared = run.summary["check"], found["compared"].sum()
    short = found[found["reliability"] < found["target"]]
    lines = [
        "",
        f"Check: {len(found) - len(short)} of {len(found)} reach a reliability of {account['target']:g}.",
    ]
    if compared:
        share = (found["agreed"] * found["compared"]).sum() / compared
        lines.append(f"  Comparisons agree with the ratings in {share:.0%} of {compared:,} verdicts.")
    if found["repeat_agreement"].notna().any():
        lines.append(
            f"  Two ratings of one text correlate {found['repeat_agreement'].mean():.2f} on average."
        )
    lines += [f"  {row.feature}: {row.finding}" for row in short.itertuples()]
    if len(short) or account["spent"]:
        spent = f"  Spent {account['spent']:,} of an allowance of {account['allowance']:,} calls."
        if len(short):
            more = account["spent"] >= account["allowance"]
            spent += " Raise --allowance to buy more." if more else " A stronger judge may do better."
        lines.append(spent)
    return lines


def _candidates(run: Any) -> list[str]:
    from featurechoice.data.tables import read_table
    from featurechoice.runs.folder import Folder

    folder = Folder(run.path)
    if not folder.has(files.CANDIDATES) or folder.edited(files.CANDIDATES):
        return []
    if (table := read_table(folder / files.CANDIDATES)).empty:
        return []
    return [
        "",
        f"Left out: {len(table)}, listed in {folder / files.CANDIDATES}. Add one with --promote NAME.",
        *(f"  {row.feature} ({row.mentions} mentions): {row.reason}" for row in table.head(5).itertuples()),
    ]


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
        lines.insert(0, _plan(**table.attrs))
    if "allowance" in table.index:
        lines.append(
            f"The allowance is spent only on features below a reliability of {table.attrs['target']:g}, or "
            "found late. --allowance changes it."
        )
    if table["cost"].isna().any():
        lines.append("For the cost, give the price in USD per million tokens: --price IN,OUT.")
    return [*lines, "No call was made. Stages after the first are estimates."]


def _plan(items: int, sample: int, degree: int | None, features: int | None, **_: Any) -> str:
    parts = [f"{sample:,} of {items:,} texts compared, at degree {degree}"] if degree else []
    if features:
        parts.append(f"{items:,} texts rated on a rubric of at most {features} features, and checked")
    return f"Plan: {'; '.join(parts)}."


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
