"""The public Python interface. Its names are imported from `nbspam`, as docs/python.md shows."""
