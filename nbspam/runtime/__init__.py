"""Manage worker processes and the use of memory."""
