"""Terms that can be added to an algorithm's loss."""
