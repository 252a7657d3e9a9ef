"""Compiled code that is kept between commands, and work that is shared among cores."""

import jax.numpy as jnp
import numpy as np
import pytest

import featurechoice as fc
from featurechoice.inference import devices
from featurechoice.inference.design.problem import build_problem
from featurechoice.inference.design.tables import Tables
from featurechoice.inference.optimise import surface
from featurechoice.inference.optimise.objective import Point
from featurechoice.inference.optimise.search import first_guess
from featurechoice.model import code_store
from featurechoice.model.compiling import jit
from featurechoice.model.numerics import softplus


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Calls a function as a new process would, and says whether that traced it."""
    monkeypatch.setattr(code_store, "opened", code_store.CodeStore(tmp_path / "compiled"))
    traces = []

    def raised(values, power):
        traces.append(power)
        return {"found": values**power}

    def call(values, power):
        traces.clear()
        fresh = jit("power")(lambda values, power: raised(values, power))
        return np.asarray(fresh(np.float32(values), power=power)["found"]).tolist(), bool(traces)

    return call


def test_code_is_reused_only_for_the_same_shapes_and_settings(command):
    assert command([1, 2], 2) == ([1, 4], True)
    assert command([3, 4], 2) == ([9, 16], False)
    assert command([3, 4], 3) == ([27, 64], True)
    assert command([3, 4, 5], 2) == ([9, 16, 25], True)


def test_a_damaged_or_unwritable_store_only_costs_a_compilation(command, tmp_path, monkeypatch):
    command([1, 2], 4)
    (file,) = (tmp_path / "compiled").iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert command([1, 2], 4) == ([1, 16], True)
    monkeypatch.setattr(code_store, "opened", code_store.CodeStore(file / "under a file"))
    assert command([1, 2], 5) == ([1, 32], True)


def test_the_store_drops_what_was_used_longest_ago(command, tmp_path, monkeypatch):
    command([1], 6)
    (oldest,) = (tmp_path / "compiled").iterdir()
    monkeypatch.setattr(code_store, "MOST_BYTES", 1.5 * oldest.stat().st_size)
    command([1], 7)
    assert not oldest.exists() and command([2], 7) == ([128], False)


def test_softplus_has_the_accuracy_of_single_precision():
    x = np.linspace(-40, 40, 801, dtype=np.float32)
    assert np.asarray(softplus(jnp.asarray(x))) == pytest.approx(np.logaddexp(0, x.astype(float)), rel=1e-6)


VERDICTS, TRUTH = fc.simulate(200, 4, 8, spread=2, gamma=-3, seed=3)
RATINGS = (5 + TRUTH).round().clip(0, 10).rename_axis(index="id").reset_index()


def value_at_the_start(ratings):
    found = surface.Surface.of(build_problem(Tables.of(VERDICTS, fc.FitOptions(), None, ratings)))
    (height, width), start = found.shape, first_guess(found)
    x = Point(
        devices.pad(start.cells, height, width),
        devices.repeat_last(start.parameters, width),
        devices.pad(start.texts, height),
    )
    return found, x, found(x)


def test_an_evaluation_shared_among_cores_has_the_same_value_and_slopes(monkeypatch):
    whole = value_at_the_start(None)[2]
    monkeypatch.setattr(surface, "_SHARED_CELLS", 0)
    monkeypatch.setattr(devices, "CORES", 3)
    found, _, shared = value_at_the_start(None)
    assert len(found.shares) == 3 and shared.objective == pytest.approx(whole.objective, abs=1e-3)
    for mine, theirs in zip(shared.gradient, whole.gradient, strict=True):
        assert mine == pytest.approx(theirs, abs=1e-3)


def test_the_slopes_through_the_table_of_ratings_are_those_of_the_value():
    found, x, at = value_at_the_start(RATINGS)
    rng = np.random.default_rng(0)
    cells, parameters = (rng.normal(0, 1e-3, part.shape) for part in x[:2])
    up, down = (found(Point(x.cells + s * cells, x.parameters + s * parameters, x.texts)) for s in (1, -1))
    expected = np.vdot(at.gradient.cells, cells) + np.vdot(at.gradient.parameters, parameters)
    assert (up.objective - down.objective) / 2 == pytest.approx(expected, rel=0.01)


def test_merging_two_rated_features_compiles_nothing(monkeypatch):
    value_at_the_start(RATINGS)
    monkeypatch.setattr("featurechoice.model.density.score_prior", None)  # tracing again would call it
    merged = RATINGS.assign(feature1=(RATINGS["feature1"] + RATINGS["feature2"]) / 2)
    assert merged["feature1"].nunique() > 11 and np.isfinite(value_at_the_start(merged)[2].objective)
