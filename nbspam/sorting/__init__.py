"""`nbspam sort`: learn from where mail is, and move new spam to Junk. docs/sort.md is the guide.

A run repeats three steps, which `run.py` puts in order:

1. `observe` looks at the mailbox and records facts: which messages are where, how they came there,
   and who sent them. It decides nothing.
2. `plan` holds the rules. They are pure functions from facts to a list of actions.
3. `apply` carries the actions out, in such a way that the next run can finish one that is cut off.

The facts are stored in the model's journal, by `state.py` and `history.py`.
"""
