"""The steps of `discover`. Each can be taken again at no cost, which is all that resuming needs."""
