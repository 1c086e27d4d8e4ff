"""Run a model over many messages, measure its results, and list what it has learned."""
