"""Time, peak memory and accuracy beside baselines and peers: python -m benchmarks.speed [SECTION ...]

Sections: whole_commands, small, letters, nuts, large, rated, calls, texts. Every row runs in a fresh process
on the same simulated data. Imports come before the clock starts; compilation comes after. JAX uses a GPU if
it finds one.
"""

import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from typing import Any

import jax
import numpy as np

import featurechoice as fc
from benchmarks import commands, contenders, many_texts, throughput
from benchmarks.common import print_table, quiet_fit
from benchmarks.recorded_fits import verdicts_of
from featurechoice.pipeline.demo import RECORDINGS

FEATURES, DEGREE = 32, 20
FIXED = partial(contenders.product, ridge=1, keep_all=True)
IMPORTS = {
    contenders.with_choix: "choix",
    contenders.with_evalica: "evalica",
    contenders.with_arena_rank: "arena_rank.models.bradley_terry",
}


def _measure(contender: Any, items: int, repeats: int) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    for module in (
        "featurechoice.pipeline.fit",
        "featurechoice.analysis.fitting",
        "featurechoice.analysis.overall.fitting",
        "scipy.stats",
        IMPORTS.get(contender, "jaxopt"),
    ):
        import_module(module)
    gamma = np.random.default_rng(0).uniform(-3, -1, FEATURES)
    verdicts, truth = fc.simulate(items, FEATURES, DEGREE, spread=np.linspace(0.5, 2, FEATURES), gamma=gamma)
    if contender is contenders.default_numpyro:
        contender = partial(contender, model=fc.numpyro_model(fc.fit(verdicts, keep_all=True)))
    times, busy = [], time.process_time()
    for _ in range(1 + repeats):
        began = time.perf_counter()
        scores, facts = contender(verdicts)
        times.append(time.perf_counter() - began)
    return facts | {
        "first": times[0],
        "repeat": np.median(times[1:]) if repeats else None,
        "cores": (time.process_time() - busy) / sum(times),
        "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        / (1e9 if sys.platform == "darwin" else 1e9 / 1024),
        "r": scores.corrwith(truth).mean(),
        "features": scores.shape[1],
    }


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """In a fresh process. A child's peak memory starts from its parent's, so each section has one too."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def measure(contender: Any, items: int = 200, repeats: int = 0) -> dict[str, Any]:
    return apart(_measure, contender, items, repeats)


def row(name: str, found: dict[str, Any]) -> dict[str, str]:
    return {
        "Work": name,
        "First call, s": f"{found['first']:.3g}",
        "Repeat, s": f"{found['repeat']:.3g}" if found["repeat"] else "",
        "Peak GB": f"{found['memory']:.2f}",
        "r with the truth (features)": f"{found['r']:.3f} ({found['features']})",
    }


def small() -> None:
    found = {
        "Literal baseline, ridge 1": measure(contenders.literal),
        "featurechoice, ridge 1": measure(FIXED, repeats=9),
        "featurechoice, default": measure(contenders.product, repeats=5),
        "choix, no intervals": measure(contenders.with_choix, repeats=1),
        "evalica, no intervals": measure(contenders.with_evalica, repeats=3),
        "arena-rank": measure(contenders.with_arena_rank),
    }
    print_table(row(*entry) for entry in found.items())
    literal, fixed, default, *_ = found.values()
    print(
        f"Against the literal baseline: {literal['first'] / fixed['first']:.1f} times on the first call and "
        f"{literal['first'] / fixed['repeat']:.0f} on a repeat. The objectives differ by "
        f"{abs(literal['objective'] - fixed['objective']):.1g}, the mean errors by "
        f"{abs(literal['mean_se'] - fixed['mean_se']):.1g}.\nThe default fit takes "
        f"{default['first'] / fixed['first']:.1f} times the fixed one at first, and "
        f"{default['repeat'] / fixed['repeat']:.1f} on a repeat.\n"
    )


def whole_commands() -> None:
    print_table(commands.rows())


def letters() -> None:
    """NUTS on the 2,000 recorded comparisons."""
    verdicts = verdicts_of(RECORDINGS / "pairwise")
    optimised, began = quiet_fit(verdicts)[0], time.perf_counter()
    posterior = quiet_fit(verdicts, backend="nuts")[0]
    seconds, checks = time.perf_counter() - began, posterior.diagnostics
    print(
        f"NUTS on the letters: {seconds:.0f} s, least ESS {checks['ess']:.0f}, "
        f"{checks['ess'] / seconds:.1f} a second. R-hat is below 1.01 for {checks['r_hat_share']:.1%}, "
        f"with {checks['divergences']} divergences. "
        f"Warnings: {list(posterior.warnings)}.\n{fc.compare(optimised, posterior)}\n"
    )


def rated() -> None:
    """200 compared texts, and many more that are only rated, on 12 features."""
    sizes = (10_000, 1_000_000)
    print_table(
        row(f"{size:,} rated texts", measure(partial(contenders.with_ratings, texts=size))) for size in sizes
    )


def texts() -> None:
    many_texts.main([10_000, 100_000])


def nuts() -> None:
    found = {
        "Default NumPyro": measure(contenders.default_numpyro),
        "featurechoice, NUTS": measure(partial(contenders.product, backend="nuts", keep_all=True)),
    }
    print_table(row(*entry) for entry in found.items())
    for name, run in found.items():
        print(
            f"{name}: worst ESS {run['ess']:.0f}, {run['ess'] / run['first']:.1f} a second, "
            f"{run['cores']:.1f} cores busy."
        )
    print()


def large() -> None:
    for name, contender in (("default", contenders.product), ("ridge 1", FIXED)):
        found = {items: measure(contender, items) for items in (2_000, 20_000, 100_000)}
        print_table(row(f"{items:,} items, {name}", run) for items, run in found.items())
        growth = (f"{key} {found[20_000][key] / found[2_000][key]:.1f}-fold" for key in ("first", "memory"))
        print(
            f"From 2,000 to 20,000 items: {', '.join(growth)}. "
            f"Converged: {all(r['converged'] for r in found.values())}. "
            f"Worst spot check: {max(r['solver_error'] for r in found.values()):.1%}.\n"
        )


def calls() -> None:
    print(
        "discover, 1 s latency, concurrency 64: {share:.1%} of the ideal rate.".format(**throughput.measure())
    )


if __name__ == "__main__":
    print(f"JAX {jax.__version__} on {jax.devices()}, {multiprocessing.cpu_count()} cores.\n")
    sections = {
        section.__name__: section
        for section in (whole_commands, small, letters, nuts, large, rated, calls, texts)
    }
    for chosen in sys.argv[1:] or sections:
        apart(sections[chosen])
