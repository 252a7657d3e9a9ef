"""`jax.jit` with compiler options that suit long elementwise loops on a CPU, set per function."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import jax

F = TypeVar("F", bound=Callable[..., Any])

# The first two cut compilation by a third, and the third uses wide vectors where the processor has them. The
# last halves a gradient's time: handing sums to a library breaks the fused loop over cells apart.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_backend_optimization_level": 1,
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_experimental_ynn_fusion_type": "",
}


@cache
def compiler_options() -> dict[str, Any]:
    """Those of the options that the installed compiler knows. They change speed, never results."""
    options = dict(_CPU_OPTIONS) if jax.default_backend() == "cpu" else {}
    while options:
        try:
            jax.jit(lambda: None).lower().compile(options)
            break
        except jax.errors.JaxRuntimeError as error:
            options.pop(next((name for name in options if name in str(error)), next(iter(options))))
    return options


def jit(*static: str, donate: int | None = None) -> Callable[[F], F]:
    """A decorator. It looks at the backend only on the first call, so that importing starts none."""

    def decorate(function: F) -> F:
        @cache
        def compiled() -> Any:
            return jax.jit(
                function, static_argnames=static, donate_argnums=donate, compiler_options=compiler_options()
            )

        return cast(F, wraps(function)(lambda *args, **kwargs: compiled()(*args, **kwargs)))

    return decorate
