"""Run NumPyro's NUTS with one thread per chain, which uses every core without a global JAX setting."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any

import jax
import numpy as np
from numpyro.infer.hmc import hmc

from featurechoice.inference.options import FitOptions
from featurechoice.inference.progress import progress
from featurechoice.model.compiling import compiler_options, jit
from featurechoice.model.numerics import Array

_STEPS = 10  # per compiled call; Ctrl-C and progress are looked at in between
_SINGLE_PRECISION_CELLS = 1_000_000  # beyond this, float32 cannot resolve a step's change in energy


def run_chains(
    potential: Callable[[Array], Array],
    record: Callable[[Array], dict[str, Array]],
    size: int,
    cells: int,
    options: FitOptions,
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """What `record` gives at each draw, and the sampler's statistics, shaped (chain, draw, ...)."""
    double, stop, total = cells > _SINGLE_PRECISION_CELLS, Event(), options.warmup + options.draws
    show = progress("Sampling", cells * 200)
    start_kernel, step_kernel = hmc(potential, algo="NUTS")

    def begin(key: Array) -> Any:
        start, key = jax.random.split(key)
        position = jax.random.normal(start, (size,)) / 2
        return start_kernel(position, options.warmup, step_size=size**-0.25, rng_key=key)

    def step(state: Any, _: None) -> tuple[Any, tuple]:
        state = step_kernel(state)
        statistics = {
            "diverging": state.diverging,
            "energy": state.energy,
            "n_steps": state.num_steps,
            "acceptance_rate": state.accept_prob,
        }
        return state, (record(state.z), statistics)

    def chain(state: Any) -> Any:
        blocks = []
        with jax.enable_x64(double):
            for done in range(0, total, _STEPS):
                if stop.is_set():
                    return None
                state, block = advance(state)
                blocks.append(jax.device_get(block))
                show(f"step {done} of {total}")
        return jax.tree.map(lambda *parts: np.concatenate(parts)[options.warmup : total], *blocks)

    with jax.enable_x64(double):
        states = list(map(jit()(begin), jax.random.split(jax.random.PRNGKey(options.seed), options.chains)))
        advance = (
            jax.jit(lambda state: jax.lax.scan(step, state, length=_STEPS))
            .lower(states[0])
            .compile(compiler_options(thorough=True))
        )
    with ThreadPoolExecutor(min(options.chains, os.cpu_count() or 1)) as pool:
        try:
            return jax.tree.map(lambda *parts: np.stack(parts), *pool.map(chain, states))
        finally:
            stop.set()
