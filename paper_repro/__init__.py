"""The paper's experiments, rebuilt from recorded answers with `python -m paper_repro`."""
