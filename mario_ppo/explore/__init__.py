"""Finding a route through a stage, and training along it. Nothing here imports torch."""
