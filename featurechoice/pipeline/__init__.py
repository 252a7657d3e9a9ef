"""The commands: each puts the stages in order and keeps the run folder."""
