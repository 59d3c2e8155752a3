"""Starting, resuming and stopping one run. The loop itself is in `training.py`."""
