"""The choice model as pure JAX functions. No tables and no files."""
