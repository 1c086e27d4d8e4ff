"""The third step of a run: carry out a list of actions.

A run may be cut off at any moment. So all that a list changes in the journal is one transaction,
which also records each move that is about to be made. The mailbox is changed only after the commit,
and the next run finishes whatever was recorded but not seen to arrive.
"""
