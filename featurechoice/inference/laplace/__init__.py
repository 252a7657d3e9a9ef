"""Errors and intervals around the optimum."""
