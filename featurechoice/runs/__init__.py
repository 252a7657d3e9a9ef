"""The run folder: its files and their owners, the saved state, and migrations."""
