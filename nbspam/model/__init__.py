"""The model, and the way from a message's features to its verdict. Start with `verdict`.

Nothing here imports numpy, so that a mail hook can classify one message quickly.
"""
