"""What drives a judge's overall choices, against what it talks about."""
