"""Read tables, in which each row is a message.

`detection` decides whether an input is a table. `delimited`, `json_records` and `binary` each turn
a format into a `Table` of rows. `layout` finds the `header` and chooses the `columns`, and `reader`
yields the messages and their labels in batches.
"""
