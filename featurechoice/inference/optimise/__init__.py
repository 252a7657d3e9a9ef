"""The optimiser backend."""
