"""A regular package, so that the benchmarks find it before the `tests` that ppi-python installs."""
