"""An audit's findings for the terminal: sentences, and tables of text."""

from collections.abc import Iterator
from typing import Any

_SHOWN = 12
_BIASES = ("shown first", "position", "first_share"), ("longer", "length", "longer_share")


def findings(audit: Any) -> Iterator[str | list[list[str]]]:
    """The first judge of every table is all of them together."""
    found = audit.judges.iloc[0]
    yield f"Decisions: {found.decisions:,}. Ties: {found.ties:,}. Effects are log odds, with 95% intervals."
    biases = [
        [name, _share(found[count]), _interval(found, f"{bias}_alone"), _interval(found, bias)]
        for name, bias, count in _BIASES
        if found[count] == found[count]
    ]
    if biases:
        columns = 4 if len(audit.features) else 3
        yield [row[:columns] for row in [["the text", "wins", "bias", "net of features"], *biases]]
    yield from filter(None, [found.position_note, found.length_note])
    if found.swapped_pairs:
        same = _share(found.swap_consistency)
        yield f"Of {found.swapped_pairs:,} pairs seen in both orders, {same} got the same verdict."
    if audit.systems is not None:
        systems = audit.systems[audit.systems["judge"] == found.judge].to_dict("records")
        rows = [[row["system"], _share(row["win_rate"]), _interval(row, "score", "")] for row in systems]
        yield [["system", "wins", "score" if found.length_note else "score at equal length"], *rows]
    features = audit.features[audit.features["judge"] == found.judge].to_dict("records")
    if features:
        rows = [
            [
                row["feature"],
                _interval(row, "weight") or f"{row['importance']:.2f}",
                _share(row["more_wins"]),
                _share(row["mentioned"]),
            ]
            for row in features[:_SHOWN]
        ]
        yield [["feature", "weight", "more of it wins", "mentioned"], *rows]
        clear = sum(row["weight_lower"] > 0 or row["weight_upper"] < 0 for row in features)
        if any(row["weight"] == row["weight"] for row in features):
            yield f"Of {len(features)} features' weights, {clear} have an interval that excludes 0."
    yield from filter(None, [found.weights_note])
    yield (
        f"The audit predicts {found.accuracy:.0%} of {found.modelled:,} held-out choices, with a log loss of "
        f"{found.log_loss:.2f}. Position alone gives {found.baseline:.0%} and {found.baseline_log_loss:.2f}."
    )
    if features:
        yield f"Without the features, it has {found.accuracy_alone:.0%} and {found.log_loss_alone:.2f}."
    if len(audit.judges) > 1:
        rows = [
            [
                row["judge"],
                f"{row['decisions']:,}",
                _interval(row, "position_alone"),
                _interval(row, "length_alone"),
            ]
            for row in audit.judges[1:].to_dict("records")
        ]
        yield [["judge", "decisions", "position", "length"], *rows]


def _share(value: float) -> str:
    return f"{value:.0%}" if value == value else ""


def _interval(row: Any, name: str, prefix: str | None = None) -> str:
    lower, upper = (row[f"{name + '_' if prefix is None else prefix}{end}"] for end in ("lower", "upper"))
    return f"{row[name]:+.2f} [{lower:+.2f}, {upper:+.2f}]" if row[name] == row[name] else ""
