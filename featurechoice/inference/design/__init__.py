"""From tables to arrays: the comparison graph, formulas and their terms."""
