"""The sampling backend."""
