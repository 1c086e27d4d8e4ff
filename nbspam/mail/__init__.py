"""Bytes to a decoded message; mailboxes; header splicing."""
