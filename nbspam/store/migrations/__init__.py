"""Open what earlier releases stored: models, journals and users' corrections.

These modules know the old files, and use none of today's rules, so that a change to those rules
cannot alter what an old file means. Where they need an old constant or formula, they keep a copy.
"""
