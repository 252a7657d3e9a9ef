"""The report: one HTML file that needs no network."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from featurechoice.report import audit, charts, diagnostics, figures, groups, people, wording
from featurechoice.report.evidence import Evidence
from featurechoice.report.payload import MOST_SCORES, payload
from featurechoice.report.rubric import Feature, Weight, rubric_of
from featurechoice.runs.run import Run
from featurechoice.runs.saved_groups import load_groups, load_validation

_SCORING_SCRIPTS = ("data", "choices", "ranking", "weights", "shortlist", "text", "pair")


def render(run: Run) -> str:
    """The page's HTML."""
    rubric, evidence = rubric_of(run), Evidence(run)
    examples = {f: [evidence.example(f, high=high) for high in (True, False)] for f in rubric}
    compared_groups = load_groups(run)
    profiles = list(groups.profiles(compared_groups, evidence)) if compared_groups else []
    shown = [example.row for ends in examples.values() for example in ends]
    shown += [example.row for profile in profiles for _, example in profile.examples]
    data = payload(run, rubric, evidence, shown) if 0 < run.scores.size <= MOST_SCORES else None
    script = "\n".join(_asset(f"{name}.js") for name in ("dom", *(_SCORING_SCRIPTS if data else ()), "views"))
    return (
        _environment()
        .get_template("report.html")
        .render(
            run=run,
            rubric=rubric,
            weights=_weights(run, rubric),
            examples=examples,
            evidence=evidence,
            compared_groups=compared_groups,
            profiles=profiles,
            validation=load_validation(run),
            data=data,
            most_scores=MOST_SCORES,
            style=Markup(_asset("report.css") + _asset("print.css")),
            script=Markup(script),
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        )
    )


def _weights(run: Run, rubric: list[Feature]) -> list[tuple[str, Weight]]:
    """The heaviest first. An audit weighs the features that were not kept, too."""
    if run.audit is not None:
        return [(row["feature"], audit.weight_of(row)) for row in audit.pooled(run.audit.features)]
    return [(feature.name, feature.weight) for feature in rubric if feature.weight]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.globals.update(
        audit=audit, charts=charts, diagnostics=diagnostics, people=people, wording=wording
    )
    environment.filters.update(
        cell=figures.cell, chance=figures.chance, along=figures.along, plural=wording.plural
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")
