"""Judge logs, as the tools that make them save them."""
