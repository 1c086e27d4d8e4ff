"""Change a saved model: learn, forget, undo and refit.

`editing` locks and saves a model. `feedback` writes a change into the journal, and `syncing` then
makes the model's counts match. `refitting` fits the score again from the journal.
"""
