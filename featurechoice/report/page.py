"""The report: one HTML file that needs no network."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from numbers import Integral, Real

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from featurechoice.data.folder import PathLike, write_text
from featurechoice.report import evidence, facts, plots
from featurechoice.report.canvas import encoded
from featurechoice.report.payload import payload
from featurechoice.runs.run import Run

MOST_ITEMS = 5000  # a larger run's page leaves the items to scores.csv
_SCRIPTS = ("dom.js", "ranking.js", "item.js", "pair.js", "table.js")


def write_report(run: Run, path: PathLike) -> None:
    """Write the run's report to `path`."""
    kept = run.features[run.features["kept"]]
    browsable = len(kept) > 0 and len(run.all_scores) <= MOST_ITEMS
    compared = list(evidence.comparisons(run)) if browsable or run.rationales else []
    script = "\n".join(map(_asset, _SCRIPTS))
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cell"] = _cell
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("report.html").render(
        run=run,
        facts=facts,
        rubric=list(zip(kept.to_dict("records"), evidence.quotes(run, compared), strict=True)),
        data=payload(run, compared) if browsable else None,
        most_items=MOST_ITEMS,
        plot=lambda name: "data:image/svg+xml;base64," + _base64(encoded(getattr(plots, name)(run), "svg")),
        style=Markup(_asset("report.css")),
        script=Markup(script),
        script_hash=_base64(sha256(script.encode()).digest()),
    )
    write_text(page, path)


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


def _base64(content: bytes) -> str:
    return b64encode(content).decode()


def _cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:,}" if isinstance(value, Integral) else f"{value:.3f}"
    return str(value)
