"""Rebuild the paper's tables and figures from recorded answers, or collect new answers first."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from featurechoice.errors import FeatureChoiceWarning, InputError, Paused
from paper_repro import audits, published, sweep, theory
from paper_repro.asking import Asker, together
from paper_repro.cmv import collect as cmv_collect
from paper_repro.cmv import results as cmv_results
from paper_repro.hiring import collect as hiring_collect
from paper_repro.hiring import results as hiring_results
from paper_repro.page import Page
from paper_repro.recording import SHIPPED, Recording

TITLES = {
    "hiring": "Cover letters",
    "cmv": "ChangeMyView",
    "audit": "Audits of three judges",
    "published": "The paper's judge, simulated",
    "sweep": "From the paper's judge to ours, simulated",
    "theory": "Theory",
}
RESULTS = Path(__file__).parent / "results"


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m paper_repro", description=__doc__)
    add = parser.add_argument
    add("experiments", nargs="*", metavar="EXPERIMENT", help=f"any of {', '.join(TITLES)}; all by default")
    add("--out", type=Path, help="where the pages go, and with --model the new answers")
    add("--recordings", type=Path, help="other recordings than the shipped ones; --model adds what they lack")
    add("--model", help="collect new answers from this model")
    add("--via", choices=["live", "batch", "files"], default="live", help="how the model is reached")
    add("--api-base", help="the address of an OpenAI-compatible server")
    add("--data", type=Path, help="the folder that holds cmv/ and vicuna_gpt4_pairwise/")
    add("--generate", type=int, metavar="SEED", help="use new templated letters in place of the shipped ones")
    options = parser.parse_args(arguments)
    options.experiments = options.experiments or list(TITLES)
    if unknown := set(options.experiments) - set(TITLES):
        parser.error(f"no such experiment: {', '.join(sorted(unknown))}. Choose from {', '.join(TITLES)}.")
    if not options.model and (options.via != "live" or options.api_base or options.generate is not None):
        parser.error("--via, --api-base and --generate need --model (with --via files, any label will do).")
    if options.model and not options.out:
        parser.error("--model needs --out, a folder for the new answers and pages.")
    if options.model and not options.data and {"cmv", "audit"} & set(options.experiments):
        parser.error("collecting cmv or audit needs --data; paper_repro/README.md says what goes in it.")
    options.recordings = options.recordings or (options.out / "recordings" if options.model else SHIPPED)
    options.out = options.out or RESULTS
    return options


def collect(options: argparse.Namespace, recordings: Recording) -> None:
    def step(name: str) -> None:
        asker = Asker(options.out / "calls" / name, options.model, options.via, options.api_base)
        try:
            steps[name](asker, recordings / name)
        finally:
            asker.note_waiting()

    steps = {
        "hiring": partial(hiring_collect.collect, seed=options.generate),
        "cmv": partial(cmv_collect.collect, data=options.data),
        "audit": partial(audits.collect, data=options.data),
    }
    together(partial(step, name) for name in options.experiments if name in steps)


def rebuild(options: argparse.Namespace, recordings: Recording) -> None:
    builders = {
        "hiring": partial(hiring_results.build, recording=recordings / "hiring"),
        "cmv": partial(cmv_results.build, recording=recordings / "cmv"),
        "audit": partial(audits.build, recordings=recordings),
        "published": published.build,
        "sweep": sweep.build,
        "theory": theory.build,
    }
    for name in options.experiments:
        page = Page(options.out, name, TITLES[name])
        # Many of these fits are meant to show a setting that fails, and the pages say which.
        with warnings.catch_warnings(action="ignore", category=FeatureChoiceWarning):
            builders[name](page)
        print(page.write(), flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    """Exits as `featurechoice` does: 2 for bad input, 3 while answers are awaited."""
    options = parse(arguments)
    recordings = Recording(options.recordings)
    try:
        if options.model:
            collect(options, recordings)
        rebuild(options, recordings)
    except (InputError, Paused) as stop:
        print(stop, file=sys.stderr)
        return 3 if isinstance(stop, Paused) else 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
