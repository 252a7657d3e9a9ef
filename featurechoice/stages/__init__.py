"""The steps from texts to verdicts and ratings. Each states its requests and reads the answers."""
