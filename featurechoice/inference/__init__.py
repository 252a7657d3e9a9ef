"""The two backends: from tables to a posterior, by the optimiser or by NUTS."""
