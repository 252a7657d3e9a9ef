"""`jax.jit` with compiler options that suit long elementwise loops on a CPU, set per function."""

import inspect
import os
import re
from collections.abc import Callable
from functools import cache, cached_property, partial
from threading import Lock
from typing import Any, Generic, ParamSpec, TypeVar

import jax

from featurechoice.model import code_store

P = ParamSpec("P")
R = TypeVar("R")

_CPU_OPTIONS: dict[str, Any] = {
    "xla_backend_optimization_level": 1,  # compiles sooner, and runs as fast
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_experimental_ynn_fusion_type": "",  # sums handed to a library break the fused loop apart
    "xla_cpu_parallel_codegen_split_count": max((os.cpu_count() or 1) // 2, 1),
    # The loops are too short to share among cores, which are given whole evaluations instead.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}
_THOROUGH_FROM = 2_000_000  # cells evaluated. Such code takes twice as long to compile, and a third to run


@cache
def compiler_options(thorough: bool) -> dict[str, Any]:
    """Those of the options that the installed compiler knows. They change speed, never results."""
    options = _CPU_OPTIONS | {"xla_cpu_use_fusion_emitters": thorough}
    while options and jax.default_backend() == "cpu":
        try:
            jax.jit(lambda: None).lower().compile(options)
            return options
        except jax.errors.JaxRuntimeError as error:
            options.pop(next((name for name in options if name in str(error)), next(iter(options))))
    return {}


class Jitted(Generic[P, R]):
    """It looks at the backend only on the first call, so that importing starts none."""

    def __init__(self, function: Callable[P, R], static: tuple[str, ...], thorough: bool = False) -> None:
        self._function, self._static, self._is_thorough = function, static, thorough
        self._signature, self._loaded, self._loading = inspect.signature(function), dict[tuple, Any](), Lock()

    def for_work(self, cells: int) -> "Jitted[P, R]":
        """Compiled with as much care as this many cells, over all the calls, will repay."""
        return self._thorough if cells >= _THOROUGH_FROM else self

    @cached_property
    def _thorough(self) -> "Jitted[P, R]":
        return Jitted(self._function, self._static, thorough=True)

    @cached_property
    def _jitted(self) -> Any:
        options = compiler_options(self._is_thorough)
        return jax.jit(self._function, static_argnames=self._static, compiler_options=options)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if code_store.opened is None or jax.device_count() > 1:
            return self._jitted(*args, **kwargs)
        given = self._signature.bind(*args, **kwargs).arguments
        arrays = [value for name, value in given.items() if name not in self._static]
        leaves, layout = jax.tree.flatten(arrays)
        key = (*map(given.get, self._static), layout, *map(jax.typeof, leaves), jax.enable_x64.value)
        with self._loading:
            if key not in self._loaded:
                named = repr((self._function.__module__, self._function, self._is_thorough, key))
                self._loaded[key] = code_store.opened.compiled(
                    re.sub(r" at 0x\w+", "", named), lambda: self._jitted.lower(*given.values()).compile()
                )
        return self._loaded[key](*arrays)


def jit(*static: str) -> Callable[[Callable[P, R]], Jitted[P, R]]:
    """A decorator."""
    return partial(Jitted, static=static)
