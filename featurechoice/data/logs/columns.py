"""Where a run keeps what a log says about its texts and its comparisons."""

# Columns of the items.
SYSTEM, PROMPT = "system", "prompt"
WORDED = r"\s|[^\x00-\x7f]"  # Found in a prompt that is more than the number of one.
# Keys of a rationale, and so columns of the verdicts. 1 where the differences were described without
# knowledge of the choice; 0 where the log does not say which text the judge saw first.
BLIND, ORDER_KNOWN = "x_blind", "x_order_known"
