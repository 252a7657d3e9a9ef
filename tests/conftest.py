import os
from pathlib import Path

import pytest

os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_OFFLINE_MODE": "true", "MPLBACKEND": "agg"}
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the workers already fill the cores

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared(path):
    """A path in the data folder beside the checkout. Skips the test where it is absent."""
    if not (SHARED / path).exists():
        pytest.skip(f"needs ../shared/{path}, which is not distributed with the project")
    return SHARED / path


@pytest.fixture(scope="session", autouse=True)
def _leave_the_user_out(tmp_path_factory):
    """No test reads or writes the state of whoever runs it, or sees their keys and addresses."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_API_BASE")) or name == "OPENAI_BASE_URL":
            del os.environ[name]


@pytest.fixture(scope="session", autouse=True)
def _compile_once(tmp_path_factory):
    """Workers and subprocesses share compiled code, which is most of a small fit's time."""
    import jax

    base = tmp_path_factory.getbasetemp()
    cache = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "jax"
    for name, value in {
        "jax_compilation_cache_dir": str(cache),
        "jax_persistent_cache_min_compile_time_secs": 0.05,
    }.items():
        os.environ[name.upper()] = str(value)
        jax.config.update(name, value)


@pytest.fixture
def waits(monkeypatch):
    """The seconds that live calls would have slept between their tries."""
    from featurechoice.llm import faults, live

    slept = []
    monkeypatch.setattr(
        live, "retrying", lambda settings, _, queue: faults.retrying(settings, slept.append, queue)
    )
    return slept
