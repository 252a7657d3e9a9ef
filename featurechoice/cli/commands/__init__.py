"""One function per command, each a call to the Python function of the same name."""

from importlib import import_module

for _module in ("discover", "fit", "score", "audit", "groups", "report"):  # in the order of --help
    import_module(f"{__name__}.{_module}")
