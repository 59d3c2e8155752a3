"""Finding a route through a stage, and training along it. Only `losses.py` imports torch."""
