"""The files that nbspam stores: the model, its journal, and users' corrections.

The journal is the record of every training example, and the model is made from it. A writer takes
the model's lock, commits the journal, and then replaces the model's file in one rename.
"""
