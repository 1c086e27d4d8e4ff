"""The steps of `nbspam setup`."""
