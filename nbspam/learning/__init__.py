"""Change a saved model: learn, forget, undo and refit."""
