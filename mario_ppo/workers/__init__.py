"""Child processes, and a pool of them that steps any batch environment. Nothing here imports torch."""
