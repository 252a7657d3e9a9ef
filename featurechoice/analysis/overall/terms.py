"""The terms of the choices' likelihood and their slopes, row by row.

Rows go in chunks of one size, and features are padded, so that compiled code serves whatever the log's length
and survives an edit of the rubric. A chunk also stays in the processor's cache.
"""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from featurechoice.inference.devices import in_single_precision, on_each_core, pad, padded_width
from featurechoice.model import overall as model
from featurechoice.model.compiling import jit
from featurechoice.model.numerics import Array
from featurechoice.model.overall import Decision, Rubric, Taste, flat

T = TypeVar("T", Taste, Rubric, Decision)

_WITH_NODES, _WITHOUT_NODES = 64, 512  # rows to a chunk
_PER_FEATURE = {
    Taste: ("weight", "log_spread_own", "kinship_own", "trend", "gamma", "leak_own"),
    Rubric: ("reread", "valence"),
    Decision: ("verdict", "answered", "precision", "shift"),
}


class Batch(NamedTuple):
    """Rows of one kind, and the function that gives their terms."""

    function: Callable[[Taste, Rubric, Any], Array]
    chunks: list[Any]
    size: int
    with_nodes: bool

    @classmethod
    def of(cls, function: Callable[..., Array], rows: Any, with_nodes: bool = False) -> "Batch":
        size, step = len(jax.tree.leaves(rows)[0]), _WITH_NODES if with_nodes else _WITHOUT_NODES
        rows, chosen = in_single_precision(rows), np.arange(-(-size // step) * step).reshape(-1, step) % size
        return cls(function, [jax.tree.map(itemgetter(part), rows) for part in chosen], size, with_nodes)

    def at(self, taste: Taste, rubric: Rubric) -> np.ndarray:
        taste, rubric = in_single_precision(jax.tree.map(np.asarray, (_widened(taste), _widened(rubric))))
        each = on_each_core if self.with_nodes else map
        parts = list(each(lambda chunk: np.asarray(self.function(taste, rubric, chunk)), self.chunks))
        return np.concatenate(parts, dtype=float)[: self.size]


def of_decisions(decisions: Decision, nodes: int) -> Batch:
    return Batch.of(partial(_decision_terms, nodes=nodes), _widened(decisions), nodes > 0)


def of_ratings(scores: np.ndarray, holistic: np.ndarray) -> Batch:
    terms = partial(_text_terms, log_probability=model.holistic_log_probability)
    return Batch.of(terms, (_wide(scores), holistic))


def of_texts(covariates: np.ndarray, totals: np.ndarray) -> Batch:
    terms = partial(_text_terms, log_probability=model.text_log_probability)
    return Batch.of(terms, (covariates, *_wide(totals)))


def evaluated(batches: list[Batch], taste: Taste, rubric: Rubric) -> np.ndarray:
    """A row per term: its log probability, then the slope of that in each of `flat(taste)`."""
    real = flat(_widened(Taste(*map(np.ones_like, taste)))) > 0
    return np.vstack([batch.at(taste, rubric) for batch in batches])[:, np.r_[True, real]]


def of_verdicts(taste: Taste, rubric: Rubric, decisions: Decision, gaps: np.ndarray) -> np.ndarray:
    """Each verdict's log probability at each of its gaps."""
    batch = Batch.of(_verdict_terms, (_widened(decisions), _wide(gaps)), with_nodes=True)
    return batch.at(taste, rubric)[..., : gaps.shape[-1]]


def _wide(array: np.ndarray) -> np.ndarray:
    return pad(array, padded_width(array.shape[-1]))


def _widened(parts: T) -> T:
    """With further features that have no weight and no verdict."""
    return parts._replace(**{name: _wide(getattr(parts, name)) for name in _PER_FEATURE[type(parts)]})


@jit("nodes")
def _decision_terms(taste: Taste, rubric: Rubric, decisions: Decision, nodes: int) -> Array:
    term = jax.value_and_grad(partial(model.decision_log_probability, nodes=nodes))
    return jax.vmap(lambda decision: ravel_pytree(term(taste, rubric, decision))[0])(decisions)


@jit("log_probability")
def _text_terms(taste: Taste, rubric: Rubric, texts: tuple[Array, ...], log_probability: Callable) -> Array:
    term = jax.value_and_grad(log_probability)
    return jax.vmap(lambda text: ravel_pytree(term(taste, rubric, *text))[0])(texts)


@jit()
def _verdict_terms(taste: Taste, rubric: Rubric, rows: tuple[Decision, Array]) -> Array:
    def term(decision: Decision, gap: Array) -> Array:
        chances = model.verdict_probabilities(taste, rubric, decision, gap)
        return decision.voice * decision.answered * jnp.log(model.observed(chances, decision.verdict))

    return jax.vmap(term)(*rows)
