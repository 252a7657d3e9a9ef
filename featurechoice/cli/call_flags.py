"""The flags of every command that calls a model."""

from featurechoice.cli.flags import panel

DRY_RUN = panel("Calls", dry_run=(bool, "", "Print calls, tokens and cost by stage, and make no call."))
CALLS = panel(
    "Calls",
    via=(str, "live|batch|files", "How requests reach the model (live)."),
    budget=(float, "USD", "A hard cap on the folder, kept until another is given; inf lifts it."),
    price=(list[str], "[MODEL=]IN,OUT", "USD per million tokens, where the price is not known."),
    api_base=(str, "URL", "An OpenAI-compatible server. Its key goes in FEATURECHOICE_API_KEY."),
    batch_size=(int, "N", "The most requests in one batch."),
    concurrency=(int, "N", "Calls in flight at once (16, or 2 for Ollama)."),
    timeout=(float, "SECONDS", "How long to wait for one answer (300)."),
    retries=(int, "N", "Further tries after a server fault (6)."),
    backoff=(float, "SECONDS", "The first wait between tries, which then doubles (0.5)."),
    retry_failed=(bool, "", "Ask again where an earlier run gave up."),
    temperature=(float, "T", "Sent only when given."),
    reasoning_effort=(str, "LEVEL", "Sent only when given."),
    max_tokens=(int, "N", "The longest answer."),
    progress=(bool, "", "Show progress (on)."),
)
