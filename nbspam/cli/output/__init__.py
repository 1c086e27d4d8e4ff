"""How results are shown: as text, JSON, CSV or plots."""
