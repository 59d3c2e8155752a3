"""One file for each algorithm, written to be read beside its paper."""
