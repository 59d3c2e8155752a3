"""The run folder: checkpoints, tables, TensorBoard, plots, and what is shown while training."""
