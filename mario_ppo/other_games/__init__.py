"""Any Gymnasium environment, as a task for the same workers. Nothing here imports torch."""
