"""The second step of a run: the rules, as pure functions from facts to a list of actions.

Nothing here touches a mailbox, a model or a journal, so every rule can be tested as a table.

actions    the actions that a plan is made of
policy     the facts that hold for a whole step of a run
feedback   what to learn from a copy, and what to add to its sender's history
placing    where new and doubtful mail belongs
moves      --undo, `learn id:ID`, and moves that have arrived or were cut off
digest     when to add a digest, and what it lists
roles      what to do when a folder is new or has changed its role
"""
