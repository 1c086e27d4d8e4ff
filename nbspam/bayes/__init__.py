"""Bernoulli naive Bayes: token counts, smoothed estimates and log joints. Start with `naive`.

This package knows nothing of mail, and treats a message as a set of tokens. It does not use numpy,
so that classifying one message starts quickly.
"""
