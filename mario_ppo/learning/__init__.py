"""Algorithms, networks, loss terms and optimisers. Nothing here knows of Mario."""
