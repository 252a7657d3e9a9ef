"""Measurements too slow for the tests. Run one from the checkout: python -m benchmarks.NAME."""
