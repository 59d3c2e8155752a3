"""What surrounds an on-policy algorithm's formulas: its buffer, actor, options and metrics."""
