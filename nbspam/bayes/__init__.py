"""Counts, smoothing, scoring and calibration, in plain Python so that one message starts fast.

No I/O, and nothing about mail: a message here is a set of tokens. docs/maths.md has the formulas.
"""
