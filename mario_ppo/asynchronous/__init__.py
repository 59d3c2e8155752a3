"""A3C's processes: actor-learners that never wait for each other, and the loop that records what they do."""
